//! WASI preview 1 on Linux system calls. Where the specification is loose, it does as wasmtime does.
//!
//! Two files carry the sandbox. Only `guest` turns an address from the module into a reference, and
//! only `beneath` turns a path from the module into something that the kernel sees.

mod arguments;
mod beneath;
mod clocks;
mod context;
mod control;
mod descriptors;
mod environment;
mod error;
mod files;
mod guest;
mod invocation;
mod listing;
mod metadata;
mod paths;
mod poll;
mod process;
mod sockets;
mod types;

use arguments::{Argument, Arguments};
pub use descriptors::{Descriptors, Stream};
pub use error::Stop;
pub use invocation::{Invocation, Text};

use self::context::Context;
use self::error::{Error, Result};
use self::guest::Guest;
use super::abi::Slot;
use super::imports::{FUNCTIONS, with_functions};

/// Decodes a function's arguments and calls it.
type Body = fn(&mut Context, &mut Arguments) -> Result;

macro_rules! bodies {
    ($($file:ident $name:ident ($($role:ident $(<$size:literal>)?)*) $control:ident;)*) => {
        [$({
            // Not a closure, so that a profile shows the name.
            fn $name(cx: &mut Context, _arguments: &mut Arguments) -> Result {
                $file::$name(cx, $(Argument::decode(_arguments.take::<arguments::$role $(<$size>)?>())?),*)
            }
            $name
        }),*]
    };
}
static BODIES: [Body; FUNCTIONS.len()] = with_functions!(bodies);

/// Calls the function that has `number`, and returns its error number.
///
/// # Safety
/// `arguments` points at a slot for each parameter of that function.
pub unsafe fn call(
    number: usize,
    arguments: *const Slot,
    memory: Option<&mut [u8]>,
    descriptors: &mut Descriptors,
    invocation: &Invocation,
) -> Result<u16, Stop> {
    let mut cx = Context { memory: Guest::new(memory), descriptors, invocation };
    // SAFETY: the body takes the parameters of its row of the table, and the caller vouches for those.
    match BODIES[number](&mut cx, &mut unsafe { Arguments::new(arguments) }) {
        Ok(()) => Ok(0),
        Err(Error::Errno(errno)) => Ok(error::number(errno)),
        Err(Error::Stop(stop)) => Err(stop),
    }
}
