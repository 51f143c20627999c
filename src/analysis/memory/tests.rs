use std::path::Path;

use crate::analysis::{Accesses, Cfg, ModRef};
use crate::decode;
use crate::ir::{FuncId, Op, Program, World};
use crate::settings::Settings;

/// Two functions that load from an unknown address. One then does `operation`, and the other calls the first.
fn program(operation: &str) -> Program {
    let text = format!(
        r#"(module
          (memory 1) (memory $other 1) (memory $shared 1 1 shared) (data $data "") (table 1 funcref) (tag $tag)
          (global (mut i32) (i32.const 0))
          (func $direct (export "direct") (param i32) (result i32) (i32.load (local.get 0))
            {operation})
          (func (export "caller") (param i32) (result i32) (i32.load (local.get 0))
            (call $direct (local.get 0)) drop))"#
    );
    let bytes = decode::text::to_binary(Path::new("test.wat"), text.into_bytes()).unwrap();
    decode::program(&bytes, World::Open, &Settings::default()).unwrap()
}

/// Whether anything after the function's load may write the bytes that it loaded.
fn may_write_loaded_bytes(program: &Program, func: FuncId) -> bool {
    let function = program.bodies[func].as_ref().unwrap();
    let (mod_ref, cfg) = (ModRef::new(program), Cfg::new(function));
    let accesses = Accesses::new(&program.module, &mod_ref, function, &cfg);
    let load = function.instructions().find(|&inst| matches!(function.op(inst), Op::Load(_))).unwrap();
    let location = accesses.location(load).unwrap();
    function.instructions().any(|inst| inst > load && accesses.may_write(inst, &location))
}

/// Alias analysis names none of the atomic operators, so their rows hold only if it follows the effects.
#[test]
fn an_operator_may_write_whatever_its_effects_allow() {
    for (operation, writes) in [
        ("(atomic.fence)", true),
        ("(drop (i32.atomic.load $other (i32.const 0)))", true),
        ("(drop (memory.atomic.notify (i32.const 0) (i32.const 0)))", true),
        ("(drop (i32.load $shared (i32.const 0)))", true),
        ("(drop (memory.size $shared))", true),
        ("(i32.store (local.get 0) (i32.const 0))", true),
        ("(memory.fill (local.get 0) (i32.const 0) (i32.const 1))", true),
        ("(memory.copy 0 $other (local.get 0) (i32.const 0) (i32.const 1))", true),
        ("(memory.init $data (local.get 0) (i32.const 0) (i32.const 1))", true),
        ("(i32.store offset=4 (local.get 0) (i32.const 0))", false),
        ("(drop (i32.load (local.get 0)))", false),
        ("(drop (memory.grow (i32.const 1)))", false),
        ("(table.set (i32.const 0) (ref.null func))", false),
        ("(global.set 0 (i32.const 1))", false),
        ("(data.drop $data)", false),
        ("(block (try_table (catch_all 0) (throw $tag)))", false),
    ] {
        let program = program(operation);
        for func in program.module.funcs.keys() {
            assert_eq!(may_write_loaded_bytes(&program, func), writes, "`{operation}`, as {func} sees it");
        }
    }
}
