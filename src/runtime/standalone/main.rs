//! The root of a second crate, which `build.rs` builds with `--cfg stub`: the runtime on its own, with no
//! C library. Every executable holds a copy, and starts in it.

#![no_std]
#![no_main]

// Public because the compiler has uses for parts that the stub has none for.
#[path = "../mod.rs"]
pub mod runtime;

/// Has Cargo link again when the script changes.
const _: &str = include_str!("layout.ld");
