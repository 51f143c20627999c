//! What the script runner cannot reach: host functions that misbehave, stale handles, and lifetimes.

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use super::*;
use crate::decode;
use crate::ir::Type;
use crate::runtime::abi::Trap;

fn store() -> Store {
    Store::new(Settings::default()).unwrap()
}

fn instantiate(store: &mut Store, text: &str, imports: &[Extern]) -> Result<InstanceId> {
    let binary = decode::text::to_binary(Path::new("test.wat"), text.into())?;
    let program = decode::program(&binary, World::Open, &store.settings)?;
    store.instantiate(program, &debug::Source::read(&binary), imports, Addressing::Based)
}

fn call(store: &mut Store, instance: InstanceId, name: &str, args: &[Value]) -> Result<Vec<Value>> {
    store.call(store.export(instance, name).unwrap(), args)
}

#[test]
fn values_of_every_type_survive_a_round_trip_through_the_host() {
    let mut values = vec![
        Value::V128(u128::MAX - 1),
        Value::FuncRef(None),
        Value::ExternRef(Some(Managed::Host(u32::MAX))),
    ];
    values.extend(
        (1..=6).flat_map(|n| [Value::I32(-n), Value::F64(n as u64), Value::I64(n.into()), Value::F32(7)]),
    );
    let reversed: Vec<_> = values.iter().copied().rev().collect();
    let types = |values: &[Value]| values.iter().map(|value| value.ty()).collect::<Vec<_>>();
    let list = |values: &[Value]| values.iter().map(|value| format!(" {}", value.ty())).collect::<String>();

    let mut store = store();
    let signature = Signature { params: types(&values), results: types(&reversed) };
    let reverse = store.host_function(signature, |_, args| Ok(args.iter().copied().rev().collect()));
    let ty = format!("(param{}) (result{})", list(&values), list(&reversed));
    let args: String = (0..values.len()).map(|index| format!("(local.get {index})")).collect();
    let text = format!(r#"(import "" "" (func {ty})) (func (export "f") {ty} (call 0 {args}))"#);
    let instance = instantiate(&mut store, &text, &[reverse]).unwrap();
    assert_eq!(call(&mut store, instance, "f", &values).unwrap(), reversed);
}

#[test]
fn the_failures_of_a_host_function_reach_the_caller() {
    let mut store = store();
    let host =
        store.host_function(Signature { params: vec![Type::I32], results: vec![] }, |_, args| match args {
            [Value::I32(0)] => Ok(vec![]),
            [Value::I32(1)] => bail!("refused"),
            [Value::I32(2)] => Ok(args.to_vec()),
            _ => panic::resume_unwind(Box::new("panicked")),
        });
    let text = r#"(import "" "" (func (param i32))) (func (export "f") (param i32) (call 0 (local.get 0)))"#;
    let instance = instantiate(&mut store, text, &[host]).unwrap();
    let mut f = |n| call(&mut store, instance, "f", &[Value::I32(n)]).map_err(|error| format!("{error:#}"));
    assert_eq!(f(1).unwrap_err(), "refused");
    assert_eq!(f(2).unwrap_err(), "wrong results from a host function: expected (), found (i32)");
    let payload = panic::catch_unwind(AssertUnwindSafe(|| f(3))).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&"panicked"));
    assert_eq!(f(0), Ok(vec![]));
}

#[test]
fn a_trap_names_its_functions_across_instances_and_keeps_earlier_writes() {
    let mut store = store();
    let text = r#"(memory (export "memory") 1)
        (func $inner (export "f")
          (i32.store8 (i32.const 1) (i32.const 9)) (drop (i32.load (i32.const -1))))"#;
    let first = instantiate(&mut store, text, &[]).unwrap();
    let imports = [store.export(first, "f").unwrap()];
    let text = r#"(import "" "" (func)) (func $outer (export "f") (call 0))"#;
    let second = instantiate(&mut store, text, &imports).unwrap();

    let Trapped { trap, backtrace } = call(&mut store, second, "f", &[]).unwrap_err().downcast().unwrap();
    assert_eq!(trap, Trap::MemoryOutOfBounds);
    assert_eq!(backtrace, ["inner at 0x35", "outer at 0x25"]);
    assert_eq!(store.memory(first, "memory").unwrap()[..3], [0, 9, 0]);
}

#[test]
fn an_instance_is_freed_only_if_nothing_can_point_at_it() {
    let mut store = store();
    let text = r#"(func $f (export "f") (result funcref) (ref.func $f))"#;
    let [unused, called, imported] = [(); 3].map(|()| instantiate(&mut store, text, &[]).unwrap());
    let stale = store.export(unused, "f").unwrap();
    call(&mut store, called, "f", &[]).unwrap();
    let imports = [store.export(imported, "f").unwrap()];
    instantiate(&mut store, r#"(import "" "" (func (result funcref)))"#, &imports).unwrap();

    let survives = [unused, called, imported].map(|instance| {
        store.release(instance);
        store.export(instance, "f").is_some()
    });
    assert_eq!(survives, [false, true, true]);
    assert_eq!(store.call(stale, &[]).unwrap_err().to_string(), NOT_IN_STORE);
}

#[test]
fn a_function_reference_is_good_only_in_its_own_store() {
    let text =
        r#"(func $f (export "get") (result funcref) (ref.func $f)) (func (export "put") (param funcref))"#;
    let (mut home, mut abroad) = (store(), store());
    let [at_home, foreign] = [&mut home, &mut abroad].map(|store| instantiate(store, text, &[]).unwrap());
    let reference = call(&mut home, at_home, "get", &[]).unwrap();
    assert_eq!(call(&mut home, at_home, "put", &reference).unwrap(), []);
    let error = call(&mut abroad, foreign, "put", &reference).unwrap_err();
    assert_eq!(format!("{error:#}"), "wrong arguments: a function reference belongs to another store");
}

#[test]
fn an_instance_is_kept_if_the_type_of_an_import_mentions_a_function_or_an_exception() {
    let cases = [
        (
            r#"(func (export "x") (param i32) (result i32) unreachable)"#,
            "(func (param i32) (result i32))",
            false,
        ),
        (r#"(func (export "x") (param externref))"#, "(func (param externref))", false),
        (r#"(tag (export "x") (param i32))"#, "(tag (param i32))", false),
        (r#"(memory (export "x") 0)"#, "(memory 0)", false),
        (r#"(func (export "x") (param funcref))"#, "(func (param funcref))", true),
        (r#"(func (export "x") (result funcref) unreachable)"#, "(func (result funcref))", true),
        (r#"(func (export "x") (param exnref))"#, "(func (param exnref))", true),
        (r#"(tag (export "x") (param funcref))"#, "(tag (param funcref))", true),
        (r#"(table (export "x") 0 exnref)"#, "(table 0 exnref)", true),
        (r#"(global (export "x") funcref (ref.null func))"#, "(global funcref)", true),
    ];
    let mut store = store();
    for (definition, import, is_kept) in cases {
        let exporter = instantiate(&mut store, definition, &[]).unwrap();
        let imports = [store.export(exporter, "x").unwrap()];
        let text = format!(r#"(import "" "" {import}) (func (export "f"))"#);
        let importer = instantiate(&mut store, &text, &imports).unwrap();
        store.release(importer);
        assert_eq!(store.export(importer, "f").is_some(), is_kept, "{import}");
    }
}

#[test]
fn an_instance_is_kept_once_the_host_has_passed_it_a_function() {
    let mut store = store();
    let text = r#"(table 1 funcref)
        (func $put (export "put") (param funcref) (table.set (i32.const 0) (local.get 0)))
        (func (export "get") (result funcref) (ref.func $put))
        (func (export "call") (result i32) (call_indirect (result i32) (i32.const 0)))"#;
    let keeper = instantiate(&mut store, text, &[]).unwrap();
    let text = r#"(type $put (func (param funcref)))
        (func $mine (export "mine") (result i32) (i32.const 42))
        (func (export "give") (param (ref $put)) (call_ref $put (ref.func $mine) (local.get 0)))"#;
    let giver = instantiate(&mut store, text, &[]).unwrap();

    let put = call(&mut store, keeper, "get", &[]).unwrap();
    call(&mut store, giver, "give", &put).unwrap();
    store.release(giver);
    assert!(store.export(giver, "mine").is_some());
    assert_eq!(call(&mut store, keeper, "call", &[]).unwrap(), [Value::I32(42)]);
}
