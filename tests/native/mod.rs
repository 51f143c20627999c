//! Programs from C, Rust, Go and Zig as native tools: without a sandbox, with grants, and with embedded files.
//!
//! Each language has a *probe*, which reads lines such as `read sub/file` from its input, and answers each
//! with a line: what it found, `ok` or `error`. It exits with 1 if any was an error. A path in the input
//! stands for one that a program has built in or has read somewhere. The probe ignores its arguments.

mod languages;
mod site;
mod spelling;
