//! WASI 0.2, on the descriptors, paths and sandbox of preview 1.
//!
//! `runtime::preview2` has the table of functions, and says how they are called. The memory of the `Context` is
//! the exchange memory, so a path reaches `route` as it does from a module. No call may come from a second thread.

mod cli;
mod errors;
mod exchange;
mod filesystem;
mod host;
mod input;
mod monotonic_clock;
mod objects;
mod outcome;
mod output;
mod poll;
mod random;
mod sockets;
mod state;
mod stream;
mod values;
mod wall_clock;

use core::slice;

pub use self::sockets::network::was_denied as network_was_denied;

use self::filesystem::entries;
use self::host::Host;
use self::objects::Objects;
use self::outcome::Outcome;
use self::sockets::{incoming, lookup, network, outgoing, tcp, udp};
use self::values::{Fields, Layout, Source, Value};
use super::context::{Context, Files};
use super::descriptors::Descriptors;
use super::error::Stop;
use super::guest::Guest;
use super::invocation::Invocation;
use crate::runtime::abi::{Memory, Slot};
use crate::runtime::lock::Lock;
use crate::runtime::preview2::types::*;
use crate::runtime::preview2::wit::{Borrow, List, Never, Own, String};
use crate::runtime::preview2::*;

struct Body {
    /// How many flat parameters it has.
    params: usize,
    /// Lifts the arguments, makes the call and lowers its result, if it has one.
    run: fn(&mut Host, &mut Fields) -> Result<Option<u64>, Stop>,
}

macro_rules! body {
    ($module:ident::$name:ident($($param:ty),*) -> $result:ty) => {{
        // Not a closure, so that a profile shows the name.
        fn $name(host: &mut Host, _arguments: &mut Fields) -> Result<Option<u64>, Stop> {
            let result: $result = $module::$name(host, $(_arguments.take::<$param>()?),*).conclude()?;
            host.lower_result(result)
        }
        Body { params: Layout::record(&[$(<$param>::LAYOUT),*]).flat_len, run: $name }
    }};
}

macro_rules! bodies {
    (
        $(resource $_home:literal $resource:ident in $methods_module:ident {
            $($method:ident ($($method_param:ty),*) -> $method_result:ty;)*
        })*
        $(functions $_interface:literal in $module:ident {
            $($function:ident ($($param:ty),*) -> $result:ty;)*
        })*
    ) => {
        [
            $(
                body!(host::drop_resource(Own<$resource>) -> ()),
                $(body!($methods_module::$method(Borrow<$resource> $(, $method_param)*) -> $method_result),)*
            )*
            $($(body!($module::$function($($param),*) -> $result),)*)*
        ]
    };
}
static BODIES: [Body; FUNCTIONS.len()] = with_functions!(bodies);

/// Calls the function that has `number`.
///
/// # Safety
/// `values` points at a slot for each flat parameter of that function, and for its result. `exchange` is reserved.
pub unsafe fn call(
    number: usize,
    values: *mut Slot,
    exchange: Option<&Memory>,
    descriptors: Descriptors,
    invocation: &Invocation,
    files: &Files,
) -> Result<(), Stop> {
    static OBJECTS: Lock<Objects> = Lock::new(Objects::new());

    let body = &BODIES[number];
    // SAFETY: the caller vouches for the memory and the slots.
    let (memory, arguments) = unsafe { (Guest::new(exchange), slice::from_raw_parts(values, body.params)) };
    let cx = Context { memory, descriptors, invocation, files };
    let mut host = Host { cx, exchange, objects: &mut OBJECTS.lock() };
    if let Some(result) = (body.run)(&mut host, &mut Fields::of(Source::Flat(arguments)))? {
        // SAFETY: the caller vouches for the slot, and the arguments are no longer in use.
        unsafe { values.cast::<u64>().write(result) };
    }
    Ok(())
}
