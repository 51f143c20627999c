//! The `wasmelt` command.

fn main() -> std::process::ExitCode {
    wasmelt::main()
}
