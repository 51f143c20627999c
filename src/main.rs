//! The `wasmelt` command.

/// The compiler makes many short-lived vectors on every thread, which costs glibc's allocator a third of
/// the whole time.
#[cfg(native)]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    wasmelt::main()
}
