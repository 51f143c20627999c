//! Makes a module smaller: `cargo run --example optimize -- examples/upper.wat upper.wasm`.

use std::error::Error;
use std::{env, fs};

use wasmelt::Optimizer;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, input, output] = &env::args_os().collect::<Vec<_>>()[..] else {
        return Err("usage: optimize INPUT OUTPUT".into());
    };
    let optimized = Optimizer::new().for_size(true).strip_debug(true).optimize(fs::read(input)?)?;
    optimized.notes().for_each(|note| eprintln!("note: {note}"));
    fs::write(output, optimized.bytes())?;
    println!("wrote {} bytes", optimized.bytes().len());
    Ok(())
}
