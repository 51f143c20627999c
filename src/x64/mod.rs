//! The x86-64 back end: a program in, an [`Image`] out.

mod image;

pub use image::*;
