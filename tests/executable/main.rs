//! The commands, and the executables that they make, used as a person would use them.

mod cache;
mod commands;
mod embed;
mod examples;
mod exception_forms;
mod files;
mod gc;
mod grants;
mod guest;
mod input;
mod invoke;
mod opt;
mod pointers;
mod process;
mod sandbox;
mod scratch;
mod terminal;
mod threads;
mod traps;
mod wasi;
