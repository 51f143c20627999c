//! The `wasmelt` command.

#[cfg(native)]
mod allocator;

fn main() -> std::process::ExitCode {
    wasmelt::main()
}
