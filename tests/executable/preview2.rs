//! WASI 0.2, as a component sees it.

mod cli;
pub mod client;
mod component;
mod files;
mod lookup;
mod streams;
mod tcp;
mod udp;
mod values;
