//! Compiles a WASI module to an executable, and runs that: `cargo run --example compile`.

use std::error::Error;
use std::process::Command;

use wasmelt::Compiler;

fn main() -> Result<(), Box<dyn Error>> {
    let executable = Compiler::new().max_memory(1 << 20).sealed(true).compile(include_str!("hello.wat"))?;
    println!("The executable has {} bytes, and says:", executable.bytes().len());

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("hello");
    executable.write(&path)?;
    let status = Command::new(path).status()?;
    if status.success() { Ok(()) } else { Err(status.to_string().into()) }
}
