//! The commands, and the executables that they make, used as a person would use them.

mod cache;
mod commands;
mod components;
mod embed;
mod examples;
mod exception_forms;
mod files;
mod gc;
mod grants;
mod guest;
mod input;
mod invoke;
mod objects;
mod opt;
mod pointers;
mod preview2;
mod process;
mod profiles;
mod sandbox;
mod scratch;
mod stand_in;
mod terminal;
mod threads;
mod traps;
mod wasi;

/// The table of WASI 0.2, from which `preview2` writes its component.
#[path = "../../src/runtime"]
mod runtime {
    #[allow(dead_code, reason = "the tests do not use all that the compiler does")]
    pub mod preview2;
}
