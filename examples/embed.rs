//! Runs a module in this process, with a host function that reads its memory: `cargo run --example embed`.

use std::error::Error;

use wasmelt::{Caller, Linker, Value, ValueType};

const MODULE: &str = r#"(module
  (import "host" "print" (func $print (param $start i32) (param $len i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "Hello, ")

  ;; The name follows the greeting.
  (func $greet (export "greet") (param $len i32)
    (call $print (i32.const 0) (i32.add (i32.const 7) (local.get $len))))

  (func $peek (export "peek") (param $address i32) (result i32)
    (i32.load8_u (local.get $address))))"#;

const NAME_ADDRESS: usize = 7;

fn print(caller: &mut Caller, args: &[Value]) -> Result<Vec<Value>, Box<dyn Error + Send + Sync>> {
    let [Value::I32(start), Value::I32(len)] = *args else { unreachable!("the types were declared") };
    let (start, len) = (start.cast_unsigned() as usize, len.cast_unsigned() as usize);
    let memory = caller.memory("memory").ok_or("the module exports no memory")?;
    let text = memory.get(start..start + len).ok_or("the text is out of bounds")?;
    println!("{}", str::from_utf8(text)?);
    Ok(vec![])
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut instance =
        Linker::new().function("host", "print", &[ValueType::I32; 2], &[], print).instantiate(MODULE)?;

    let name = b"host";
    let memory = instance.memory_mut("memory").ok_or("the module exports no memory")?;
    memory[NAME_ADDRESS..][..name.len()].copy_from_slice(name);
    instance.call("greet", &[Value::I32(name.len() as i32)])?;

    // Both a trap and the failure of a host function come back as errors, and leave the instance usable.
    for export in ["peek", "greet"] {
        if let Err(error) = instance.call(export, &[Value::I32(1 << 20)]) {
            println!("{export} failed (trap: {:?}): {error}", error.trap());
        }
    }
    Ok(())
}
