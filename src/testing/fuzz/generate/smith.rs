//! Cases from wasm-smith. Few run for long, but they have shapes that no compiler would emit: dead code,
//! deep operand stacks, odd segments and signatures.

use arbitrary::Unstructured;
use wasm_smith::{Config, MemoryOffsetChoices, Module};
use wasmparser::types::TypesRef;
use wasmparser::{CompositeInnerType, FuncType, HeapType, RefType, ValType, Validator, WasmFeatures};
use wasmprinter::PrintFmtWrite;

use super::random::Random;
use super::state;
use crate::ir::Type;
use crate::runtime::abi::PAGE_SIZE;
use crate::testing::fuzz::case::{Call, Case, Stage, literal};
use crate::testing::fuzz::sexp::{Sexp, spaced};

/// How many calls and iterations a module makes before it traps.
const FUEL: u32 = 500;

pub fn generate(random: &mut Random, features: WasmFeatures) -> Option<Case> {
    let len = random.pick(&[1000, 4000, 10_000]);
    let config = config(random, features);
    let has_gc = config.gc_enabled;
    let mut module = Module::new(config, &mut Unstructured::new(&random.bytes(len))).ok()?;
    module.ensure_termination(FUEL).ok()?;
    let binary = module.to_bytes();
    let types = Validator::new().validate_all(&binary).ok()?;
    let types = types.as_ref();

    let mut stage = Stage { module: print(&binary, has_gc)?, calls: vec![] };
    for index in 0..types.function_count() {
        let signature = types[types.core_function_at(index)].unwrap_func();
        if has_gc {
            add_caller(random, &mut stage, types, index, signature);
        } else if !signature.results().iter().any(ValType::is_reference_type) && random.percent(80) {
            for _ in 0..2 {
                let args = signature.params().iter().map(|&ty| random.constant(value_type(ty))).collect();
                stage.calls.push(Call { function: format!("func{index}"), args });
            }
        }
    }
    random.shuffle(&mut stage.calls);
    let global = |index| (format!("$global{index}"), value_type(types.global_at(index).content_type));
    state::observe_globals(&mut stage, &Vec::from_iter((0..types.global_count()).map(global)));
    for index in 0..types.memory_count() {
        let at = value_type(types.memory_at(index).index_type());
        state::observe_memory(&mut stage, &format!("$memory{index}"), at, 0);
    }
    Some(stage.into())
}

/// With garbage collection, most signatures have references that a script cannot pass or compare. So this adds a
/// function that passes null, and returns a digest of the results.
fn add_caller(random: &mut Random, stage: &mut Stage, types: TypesRef, index: u32, signature: &FuncType) {
    let mut args = vec![];
    for &ty in signature.params() {
        args.push(match ty {
            ValType::Ref(reference) if !reference.is_nullable() => return,
            ValType::Ref(reference) => format!("(ref.null {})", bottom(types, reference.heap_type())),
            _ => literal(random.constant(value_type(ty))).to_string(),
        });
    }
    let (mut locals, mut pops, mut digest) = (vec![], vec![], "(i64.const 0)".to_string());
    for (position, &result) in signature.results().iter().enumerate().rev() {
        let (ty, test) =
            if result.is_reference_type() { (Type::I32, "(ref.is_null)") } else { (value_type(result), "") };
        locals.push(format!("(local $result{position} {ty})"));
        pops.push(format!("{test} (local.set $result{position})"));
        digest = state::mix(&digest, ty, &format!("(local.get $result{position})"));
    }
    let (locals, args, pops) = (spaced(locals), spaced(args), spaced(pops));
    let caller =
        format!("(func $call{index} (result i64) {locals} (call $func{index} {args}) {pops} {digest})");
    stage.module.items_mut().push(Sexp::parse(&caller));
    stage.calls.push(Call { function: format!("call{index}"), args: vec![] });
}

/// The name of the least heap type below `heap`.
fn bottom(types: TypesRef, heap: HeapType) -> &'static str {
    use wasmparser::AbstractHeapType::*;
    match heap {
        HeapType::Abstract { ty: Func | NoFunc, .. } => "nofunc",
        HeapType::Abstract { ty: Extern | NoExtern, .. } => "noextern",
        HeapType::Abstract { ty: Exn | NoExn, .. } => "noexn",
        HeapType::Concrete(index)
            if let Some(id) = index.as_core_type_id()
                && let CompositeInnerType::Func(_) = types[id].composite_type.inner =>
        {
            "nofunc"
        }
        _ => "none",
    }
}

fn config(random: &mut Random, features: WasmFeatures) -> Config {
    let has_gc = features.gc() && random.percent(50);
    Config {
        canonicalize_nans: true,
        disallow_traps: random.percent(70),
        allow_floats: random.percent(70),
        memory_offset_choices: MemoryOffsetChoices(95, 4, 1),

        bulk_memory_enabled: features.bulk_memory(),
        exceptions_enabled: features.exceptions() && random.percent(40),
        extended_const_enabled: features.extended_const(),
        gc_enabled: has_gc,
        memory64_enabled: features.memory64() && random.percent(40),
        multi_value_enabled: features.multi_value(),
        reference_types_enabled: features.reference_types(),
        saturating_float_to_int_enabled: features.saturating_float_to_int(),
        sign_extension_ops_enabled: features.sign_extension(),
        simd_enabled: features.simd() && random.percent(60),
        tail_call_enabled: features.tail_call(),
        wide_arithmetic_enabled: features.wide_arithmetic(),

        min_types: 1,
        min_funcs: 2,
        min_memories: random.percent(90).into(),
        max_imports: 0,
        max_exports: 0,
        max_types: if has_gc { 16 } else { 6 },
        max_funcs: 8,
        max_globals: 8,
        max_memories: if features.multi_memory() { random.pick(&[1, 3]) } else { 1 },
        max_tables: if features.reference_types() { 3 } else { 1 },
        max_tags: 3,
        max_data_segments: 3,
        max_element_segments: 3,
        max_elements: 10,
        max_instructions: 300,
        max_memory32_bytes: 4 * PAGE_SIZE,
        max_memory64_bytes: (4 * PAGE_SIZE).into(),
        max_table_elements: 100,
        memory_max_size_required: true,
        table_max_size_required: true,

        compact_imports_enabled: false,
        relaxed_simd_enabled: false,
        threads_enabled: false,
        ..Config::default()
    }
}

/// The module with its instructions folded and a name for everything, so that the reducer can delete
/// parts without renumbering the rest.
fn print(binary: &[u8], has_gc: bool) -> Option<Sexp> {
    let mut text = PrintFmtWrite(String::new());
    wasmprinter::Config::new().fold_instructions(true).name_unnamed(true).print(binary, &mut text).ok()?;
    let mut module = Sexp::parse(&text.0);
    module.visit_mut(&mut |sexp| match sexp {
        // The printer's own names are such as `$#func0`.
        Sexp::Atom(atom) if atom.starts_with("$#") => *atom = atom.replacen('#', "", 1).into(),
        // The signature is spelled out as well, and only that way can the reducer change it. But with
        // garbage collection, a signature does not tell the type.
        Sexp::List(items) if items[0].atom() == Some("func") && !has_gc => {
            items.retain(|item| !item.is("type"))
        }
        _ => {}
    });
    Some(module)
}

fn value_type(ty: ValType) -> Type {
    match ty {
        ValType::I32 => Type::I32,
        ValType::I64 => Type::I64,
        ValType::F32 => Type::F32,
        ValType::F64 => Type::F64,
        ValType::V128 => Type::V128,
        ValType::Ref(RefType::EXTERNREF) => Type::ExternRef,
        ValType::Ref(RefType::EXNREF) => Type::ExnRef,
        ValType::Ref(_) => Type::FuncRef,
    }
}
