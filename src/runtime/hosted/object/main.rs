//! The root of a third crate, which `build.rs` builds with the feature `object`: the runtime of hosted instances on
//! its own, with an interface for C. Every object file holds a copy.

#![no_std]

#[allow(dead_code, unused_imports, reason = "the compiler has uses for parts that an object has none for")]
#[path = "../../mod.rs"]
mod runtime;
