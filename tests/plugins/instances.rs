//! What instances of one module share, and what each is held to.

use std::thread;

use wasmelt::Value::I32;
use wasmelt::{Host, ItemType, Module, Trap, ValueType};

use crate::{get, module};

#[test]
fn instances_share_no_state_on_any_thread() {
    let data = "a".repeat(40_000);
    let module = module(&format!(
        r#"(type $cell (struct (field (mut i32)))) (type $get (func (result i32)))
        (memory $first 1) (memory $second i64 1)
        (data (memory $first) (i32.const 0) "{data}") (data (memory $second) (i64.const 0) "\02") (data $passive "\03")
        (global $count (mut i32) (i32.const 4))
        (global $cell (ref $cell) (struct.new $cell (i32.const 5)))
        (table $functions 1 funcref) (elem (table $functions) (i32.const 0) func $six)
        (table $objects 1 (ref null $cell)) (elem $cells (ref $cell) (item (struct.new $cell (i32.const 7))))
        (func $six (type $get) (i32.const 6)) (func $zero (type $get) (i32.const 0)) (elem declare func $zero)
        (func $start (table.init $objects $cells (i32.const 0) (i32.const 0) (i32.const 1))) (start $start)
        (func (export "sum") (result i32)
          (memory.init $first $passive (i32.const 50000) (i32.const 0) (i32.const 1))
          (i32.load8_u $first (i32.const 30000))
          (i32.add (i32.load8_u $second (i64.const 0)))
          (i32.add (i32.load8_u $first (i32.const 50000)))
          (i32.add (global.get $count))
          (i32.add (struct.get $cell 0 (global.get $cell)))
          (i32.add (call_indirect $functions (type $get) (i32.const 0)))
          (i32.add (struct.get $cell 0 (table.get $objects (i32.const 0)))))
        (func (export "spoil")
          (i32.store8 $first (i32.const 30000) (i32.const 0))
          (i32.store8 $second (i64.const 0) (i32.const 0))
          (global.set $count (i32.const 0))
          (struct.set $cell 0 (global.get $cell) (i32.const 0))
          (table.set $functions (i32.const 0) (ref.func $zero))
          (struct.set $cell 0 (table.get $objects (i32.const 0)) (i32.const 0)))
        (func (export "drop") (data.drop $passive) (elem.drop $cells))"#
    ));
    let host = Host::new();
    let mut first = host.instantiate(&module, ()).unwrap();
    for _ in 0..3 {
        let mut plugin = host.instantiate(&module, ()).unwrap();
        let spoil = move || {
            assert_eq!(get(&mut plugin, "sum"), 124);
            plugin.call("spoil", &[]).unwrap();
            plugin
        };
        let mut plugin = thread::spawn(spoil).join().unwrap();
        assert_eq!(get(&mut plugin, "sum"), 3);
        plugin.call("drop", &[]).unwrap();
        assert_eq!(plugin.call("sum", &[]).unwrap_err().trap(), Some(Trap::MemoryOutOfBounds));
    }
    drop((module, host));
    assert_eq!(get(&mut first, "sum"), 124);
}

#[test]
fn a_new_instance_sees_nothing_of_an_old_one() {
    let module = module(&format!(
        r#"(memory (export "m") 2) (data (i32.const 4096) "{}") (data (i32.const 100000) "b")
        (global $used (mut i32) (i32.const 0)) (table 2000 funcref) (elem declare func $use)
        (func $use (export "use") (result i32)
          (i32.add (global.get $used) (ref.is_null (table.get (i32.const 1999))))
          (global.set $used (i32.const 5))
          (table.fill (i32.const 0) (ref.func $use) (i32.const 2000)))
        (func (export "grow") (result i32) (memory.grow (i32.const 100)))
        (func (export "far") (result i32) (i32.load (i32.const 200000)))"#,
        "a".repeat(20_000)
    ));
    let mut initial = None;
    // The next gets the space of one that has not grown, if it has a stack of the same size.
    for (grows, stack_size) in [(false, 1), (false, 1), (true, 1), (false, 1), (false, 2), (true, 2)] {
        let mut plugin = Host::new().stack_size(stack_size << 20).instantiate(&module, ()).unwrap();
        assert_eq!(get(&mut plugin, "use"), 1);
        assert!(plugin.memory("m").unwrap() == initial.get_or_insert(plugin.memory("m").unwrap().to_vec()));
        assert_eq!(plugin.call("far", &[]).unwrap_err().trap(), Some(Trap::MemoryOutOfBounds));
        if grows {
            assert_eq!((get(&mut plugin, "grow"), get(&mut plugin, "far")), (2, 0));
        }
        plugin.memory_mut("m").unwrap().fill(0xff);
    }
}

#[test]
fn the_start_function_and_then_initialize_run_once() {
    let module = module(
        r#"(import "host" "note" (func $note (param i32)))
        (func $start (call $note (i32.const 1))) (start $start)
        (func (export "_initialize") (call $note (i32.const 2)))"#,
    );
    let mut host = Host::<Vec<i32>>::new();
    host.function("host", "note", |plugin, step: i32| {
        plugin.state_mut().push(step);
        if plugin.state().len() > 2 { Err("too many".into()) } else { Ok(()) }
    });
    assert_eq!(host.instantiate(&module, vec![]).unwrap().into_state(), [1, 2]);
    assert_eq!(host.instantiate(&module, vec![0]).unwrap_err().to_string(), "too many");
}

#[test]
fn the_limit_is_on_all_memories_and_tables_together() {
    let module = module(
        r#"(type $bytes (array i8)) (memory 1) (memory $wide i64 1) (table 0 funcref)
        (global $kept (mut anyref) (ref.null any))
        (func (export "first") (result i32) (memory.grow (i32.const 1)))
        (func (export "second") (result i32) (i32.wrap_i64 (memory.grow $wide (i64.const 1))))
        (func (export "table") (result i32) (table.grow (ref.null func) (i32.const 1)))
        (func (export "heap") (result anyref) (global.get $kept))
        (func (export "allocate") (param i32) (global.set $kept (array.new_default $bytes (local.get 0))))"#,
    );
    let mut host = Host::new();
    let mut plugin = host.max_memory((4 << 16) + 8).instantiate(&module, ()).unwrap();
    let grown =
        ["first", "second", "first", "second", "table", "table"].map(|export| get(&mut plugin, export));
    assert_eq!(grown, [1, 1, -1, -1, 0, -1]);
    plugin.call("allocate", &[I32(1000)]).unwrap();
    assert_eq!(plugin.call("allocate", &[I32(1 << 20)]).unwrap_err().trap(), Some(Trap::HeapExhausted));
    let error = host.max_memory(1 << 16).instantiate(&module, ()).unwrap_err();
    assert_eq!(error.to_string(), "its memory starts with 131072 bytes, which is over the limit");
}

#[test]
fn imports_and_exports_are_listed_even_if_no_host_can_give_them() {
    let module = module(
        r#"(import "a" "f" (func (param i32 funcref) (result f32))) (import "a" "m" (memory 1))
        (global (export "g") i64 (i64.const 1)) (table (export "t") 1 funcref) (tag (export "e"))"#,
    );
    let function = ItemType::Function {
        params: vec![ValueType::I32, ValueType::Reference],
        results: vec![ValueType::F32],
    };
    let imports: Vec<_> = module.imports().iter().map(|it| (&*it.module, &*it.name, &it.ty)).collect();
    assert_eq!(imports, [("a", "f", &function), ("a", "m", &ItemType::Memory)]);
    let exports: Vec<_> = module.exports().iter().map(|it| (&*it.name, it.ty.clone())).collect();
    assert_eq!(
        exports,
        [("g", ItemType::Global(ValueType::I64)), ("t", ItemType::Table), ("e", ItemType::Tag)]
    );
    let error = Host::new().instantiate(&module, ()).unwrap_err();
    assert_eq!(error.to_string(), "the import `a.m` is a memory, and a host can give only functions");
}

#[test]
fn what_cannot_be_linked_or_compiled_is_refused() {
    let mut host = Host::new();
    host.function("a", "f", |_, _: i32| Ok(()));
    host.dynamic_function("a", "r", &[ValueType::Reference], &[], |_, _| Ok(vec![]));
    let message = |text| match Module::new(text) {
        Ok(module) => host.instantiate(&module, ()).unwrap_err().to_string(),
        Err(error) => error.to_string(),
    };
    for (text, expected) in [
        (r#"(import "a" "g" (func))"#, "unknown import `a.g`"),
        (r#"(import "a" "f" (func))"#, "incompatible import type for `a.f`"),
        (r#"(import "a" "r" (func (param externref)))"#, "no reference can pass"),
        (r#"(import "wasi_snapshot_preview1" "fd_write" (func))"#, "unknown import"),
        (
            r#"(import "wasi" "thread-spawn" (func (param i32) (result i32)))"#,
            "can only become an executable",
        ),
        ("(component)", "can only become an executable"),
        (r#"(memory 1) (data (i32.const 65536) "a")"#, "out of bounds memory access"),
    ] {
        assert!(message(text).contains(expected), "{}", message(text));
    }
}
