//! Checks the shape of the code for small functions, and its behaviour for random graphs.

mod gc;
mod size;

use std::path::Path;

use wasmparser::WasmFeatures;

use crate::codegen::Addressing;
use crate::ir::*;
use crate::load::instance::{self, Store};
use crate::settings::{OptLevel, Settings};
use crate::{decode, passes};

fn parse(text: &str) -> Program {
    let bytes = decode::text::to_binary(Path::new(""), text.into()).unwrap();
    decode::program(&bytes, World::Open, &Settings::default()).unwrap()
}

fn optimized(text: &str, level: OptLevel) -> Program {
    let mut program = parse(text);
    passes::run(&mut program, passes::Output::WebAssembly, &Settings { level, ..Settings::default() })
        .unwrap();
    program
}

fn encode(program: &Program, features: WasmFeatures, for_size: bool) -> Vec<u8> {
    encode_with(program, features, &Settings { for_size, ..Settings::default() })
}

fn encode_with(program: &Program, features: WasmFeatures, settings: &Settings) -> Vec<u8> {
    let bytes = super::module(program, &[], features, settings).ok().unwrap().bytes;
    wasmparser::Validator::new_with_features(features).validate_all(&bytes).unwrap();
    bytes
}

/// Checks the locals and code that come of `function`, after the local clean-up, in WebAssembly 1.0.
#[track_caller]
fn check(function: &str, expected: &str) {
    assert_eq!(code_with(function, &Settings { for_size: true, ..Settings::default() }), expected);
}

fn code_with(function: &str, settings: &Settings) -> String {
    let imports = r#"(import "" "" (func $give (result i32))) (import "" "" (func $take (param i32)))"#;
    let program = optimized(&format!("(module {imports} (memory 1) (func {function}))"), OptLevel::O1);
    let text = wasmprinter::print_bytes(encode_with(&program, WasmFeatures::WASM1, settings)).unwrap();
    let body =
        text.lines().skip_while(|line| !line.starts_with("  (func")).filter(|line| line.starts_with("    "));
    body.map(without_comments).collect::<Vec<_>>().join(", ")
}

fn without_comments(line: &str) -> String {
    let code = line.split(";;").next().unwrap();
    let words = code.split_whitespace().filter(|word| !word.starts_with("(;"));
    words.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_value_waits_on_the_stack_beneath_a_statement() {
    check(
        "(result i32) (local i32) (local.set 0 (call $give)) (call $take (i32.const 1)) (local.get 0)",
        "call 0, i32.const 1, call 1",
    );
}

#[test]
fn a_shared_value_is_teed() {
    check(
        "(result i32) (local i32) (local.set 0 (call $give)) (i32.mul (local.get 0) (local.get 0))",
        "(local i32), call 0, local.tee 0, local.get 0, i32.mul",
    );
}

#[test]
fn a_load_passes_a_load_but_not_a_call() {
    let function = |second: &str| {
        format!(
            "(param i32) (result i32) (local i32) (local.set 1 (i32.load (local.get 0)))
             (i32.sub {second} (local.get 1))"
        )
    };
    check(
        &function("(i32.load offset=4 (local.get 0))"),
        "local.get 0, i32.load offset=4, local.get 0, i32.load, i32.sub",
    );
    check(&function("(call $give)"), "local.get 0, i32.load, local.set 0, call 0, local.get 0, i32.sub");
}

#[test]
fn a_join_takes_its_value_as_a_result() {
    check(
        "(param i32) (local i32)
         (block (block (br_if 0 (local.get 0)) (local.set 1 (call $give)) (br 1))
                (local.set 1 (i32.load (local.get 0))))
         (call $take (local.get 1))",
        "local.get 0, if (result i32), local.get 0, i32.load, else, call 0, end, call 1",
    );
}

#[test]
fn a_counter_keeps_one_local_and_starts_at_zero_for_free() {
    check(
        "(local i32) (loop (call $take (local.get 0))
           (br_if 0 (i32.lt_u (local.tee 0 (i32.add (local.get 0) (i32.const 64))) (i32.const 8192))))",
        "(local i32), loop, local.get 0, call 1, local.get 0, i32.const -64, i32.sub, local.tee 0, \
         i32.const 8191, i32.le_u, br_if 0, end",
    );
}

#[test]
fn equal_tails_are_shared() {
    check(
        "(param i32) (if (local.get 0)
           (then (call $take (i32.const 1)) (call $take (call $give)) (call $take (i32.const 3)))
           (else (call $take (call $give)) (call $take (i32.const 3))))",
        "local.get 0, if, i32.const 1, call 1, end, call 0, call 1, i32.const 3, call 1",
    );
}

#[test]
fn sign_extension_is_spelled_with_shifts_where_the_input_lacked_it() {
    check(
        "(param i32) (result i32) (i32.extend8_s (local.get 0))",
        "local.get 0, i32.const 24, i32.shl, i32.const 24, i32.shr_s",
    );
}

/// A function from an `i32` to an `i32` whose blocks lead anywhere, and shuffle their values on the way.
///
/// Each block hands on a step count, which ends the walk, and a hash of all that it was given.
fn random_graph(random: &mut fastrand::Rng) -> Function {
    const PARAMS: [Type; 5] = [Type::I32; 5];
    let mut function = Function::default();
    function.current_position = Position::at_offset(0);
    let entry = function.add_block(&PARAMS[..1]);
    let blocks: Vec<Block> = (0..random.usize(2..14)).map(|_| function.add_block(&PARAMS)).collect();
    let seed = function.params(entry)[0];
    let constants = [0, 1, 2, 5, 31, 40].map(|value| function.add_const(Const::int(Type::I32, value)));
    let [_, one, _, five, prime, steps] = constants;
    let args = function.add_list([steps, seed, seed, one, five]);
    function.set_exit(entry, Exit::Jump, &[], &[Edge { target: blocks[0], args, weight: None }]);

    for &block in &blocks {
        let params = function.params(block).to_vec();
        let (last, rest) = (function.add_block(&[]), function.add_block(&[]));
        let mut apply = |prim, a, b| function.append(block, Op::Prim(prim), &[a, b], Some(Type::I32));
        let left = apply(Prim::I32Sub, params[0], one);
        let mut hash = apply(Prim::I32Xor, params[1], constants[random.usize(..2)]);
        for &param in &params[2..] {
            hash = apply(Prim::I32Mul, hash, prime);
            hash = apply(Prim::I32Add, hash, param);
        }
        let choice = apply(Prim::I32RemU, hash, constants[random.usize(2..4)]);
        let edges = [rest, last].map(|target| Edge { target, args: List::default(), weight: None });
        function.set_exit(block, Exit::Branch, &[left], &edges);
        function.set_exit(last, Exit::Return, &[hash], &[]);

        let values = [&params[1..], &constants[..2], &[hash, seed]].concat();
        let count = random.u32(1..5);
        let mut edge = |_| {
            let target = blocks[random.usize(..blocks.len())];
            let shuffled = (2..PARAMS.len()).map(|_| values[random.usize(..values.len())]);
            Edge { target, args: function.add_list([left, hash].into_iter().chain(shuffled)), weight: None }
        };
        let edges: Vec<Edge> = (0..count).map(&mut edge).collect();
        match count {
            1 => function.set_exit(rest, Exit::Jump, &[], &edges),
            2 => function.set_exit(rest, Exit::Branch, &[choice], &edges),
            _ => function.set_exit(rest, Exit::Switch((0..count).collect()), &[choice], &edges),
        }
    }
    function.compact(Substitution::default());
    function
}

/// The judge is the x86-64 back end, which needs no structure and runs the graph as it is.
#[test]
fn random_graphs_keep_their_behaviour() {
    let settings = Settings { level: OptLevel::O0, ..Settings::default() };
    let results = |program: Program| {
        let mut store = Store::new(settings.clone()).unwrap();
        let instance = store.instantiate(program, &Default::default(), &[], Addressing::Based).unwrap();
        let func = store.export(instance, "f").unwrap();
        (0..20).map(|seed| store.call(func, &[instance::Value::I32(seed)]).unwrap()).collect::<Vec<_>>()
    };
    let mut program = parse(r#"(module (func (export "f") (param i32) (result i32) unreachable))"#);
    for seed in 0..1000 {
        program.bodies[FuncId::from_u32(0)] = Some(random_graph(&mut fastrand::Rng::with_seed(seed)));
        let expected = results(program.clone());
        for for_size in [false, true] {
            let bytes = encode(&program, WasmFeatures::WASM1, for_size);
            assert_eq!(
                results(decode::program(&bytes, World::Open, &settings).unwrap()),
                expected,
                "seed {seed}"
            );
        }
    }
}
