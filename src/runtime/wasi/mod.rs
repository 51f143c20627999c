//! WASI preview 1 on Linux system calls. Where the specification is loose, a call does as Linux does.
//!
//! `preview2` builds WASI 0.2 on it.
//!
//! Three modules carry the sandbox. Only `guest` follows an address from the module. Only
//! `route` hands a call its path, and never one to change that is read-only. And only `beneath` turns a
//! confined path into something that the kernel sees.
//!
//! Any thread may make any call. A call works on its own copy of what it reads from memory, and the descriptors
//! that it looks up stay open until it returns. So it blocks with no lock held.

mod arguments;
mod beneath;
mod clocks;
mod context;
mod control;
mod cookies;
mod denials;
mod descriptor;
mod descriptors;
mod embedded;
mod environment;
mod error;
mod files;
mod guest;
mod host_path;
#[cfg(not(stub))]
mod hosted;
#[cfg(stub)]
mod invocation;
pub mod lexical;
mod list;
mod listing;
mod metadata;
mod paths;
mod poll;
#[cfg(feature = "components")]
pub mod preview2;
mod process;
mod route;
mod scope;
mod sockets;
mod streams;
mod surroundings;
mod transfer;
mod types;
mod unconfined;
mod wait;

pub use self::beneath::{CString, PATH_MAX};
pub use self::clocks::{now, timespec};
pub use self::context::Files;
pub use self::denials::{Denial, Denials};
pub use self::descriptors::{DescriptorTable, Descriptors};
pub use self::embedded::{Lookup, Node};
pub use self::error::{Stop, number as error_number};
#[cfg(stub)]
pub use self::invocation::{Grant, Invocation, Text};
pub use self::list::List;
pub use self::scope::{HAS_PATHS, Reach, Scope};
pub use self::streams::Stream;
pub use self::unconfined::Machine;
#[cfg(not(stub))]
pub use self::{
    descriptor::Descriptor,
    hosted::{Invocation, Pipe, PipeEnd},
    streams::OpenStream,
};

use self::arguments::{Argument, Arguments, raw};
use self::context::Context;
use self::error::{Error, Result};
use self::guest::Guest;
use crate::runtime::abi::{Memory, Slot};
use crate::runtime::imports::{FUNCTIONS, with_functions};

/// Decodes a function's arguments and calls it.
type Body = fn(&mut Context, &mut Arguments) -> Result;

macro_rules! bodies {
    ($($file:ident $name:ident ($($role:ident $(<$size:literal>)?)*) $control:ident;)*) => {
        [$({
            // Not a closure, so that a profile shows the name.
            fn $name(cx: &mut Context, _arguments: &mut Arguments) -> Result {
                $file::$name(cx, $(Argument::decode(_arguments.take::<raw::$role $(<$size>)?>())?),*)
            }
            $name
        }),*]
    };
}
static BODIES: [Body; FUNCTIONS.len()] = with_functions!(bodies);

/// Calls the function that has `number`, and leaves its error number in the first slot.
///
/// # Safety
/// `values` points at a slot for each parameter of that function and for its result, and `memory` is reserved.
#[cfg_attr(feature = "components", expect(dead_code, reason = "a component has only WASI 0.2"))]
pub unsafe fn call(
    number: usize,
    values: *mut Slot,
    memory: Option<&Memory>,
    descriptors: Descriptors,
    invocation: &Invocation,
    files: &Files,
) -> Result<(), Stop> {
    // SAFETY: the caller vouches for the memory.
    let mut cx = Context { memory: unsafe { Guest::new(memory) }, descriptors, invocation, files };
    // SAFETY: the body takes the parameters of its row of the table, and the caller vouches for those.
    let mut arguments = unsafe { Arguments::new(values) };
    let errno = match BODIES[number](&mut cx, &mut arguments) {
        Ok(()) => 0,
        Err(Error::Errno(errno)) => error::number(errno),
        Err(Error::Stop(stop)) => return Err(stop),
    };
    // SAFETY: a function that returns has one result.
    unsafe { values.cast::<u32>().write(errno.into()) };
    Ok(())
}
