//! Merging functions, when the aim is size.
//!
//! Functions have one *outline* if they differ in nothing but their constants. Of those that are wholly
//! equal, one takes the calls of all. Others may share a body that takes the constants in which they
//! differ as further parameters, and each then passes its own.
//!
//! No function gives up its identity: one that is exported or in a table stays, with a body that calls the
//! shared one, so references that differed still do. That call takes a frame, so a function that makes tail
//! calls is left alone. Each round is linear. Merging callees can make their callers equal, so there are a few.

use std::hash::{BuildHasher, Hash};
use std::mem::{Discriminant, discriminant};

use cranelift_entity::{EntityRef, SecondaryMap};
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::ir::*;
use crate::passes::{Context, edit};

const ROUNDS: usize = 5;
/// The most parameters that a shared body may gain, and the most that engines allow it in all.
const MAX_NEW_PARAMS: usize = 24;
const MAX_PARAMS: usize = 1000;
/// Rough costs in bytes: of an instruction or a block with its operands, of a function that does nothing
/// but call another, and of each parameter and constant that it passes on.
const INST_BYTES: usize = 4;
const THUNK_BYTES: usize = 8;
const PARAM_BYTES: usize = 2;
const CONSTANT_BYTES: usize = 3;

/// Merges the functions that are equal.
pub fn identical(program: &mut Program, context: &Context) {
    if !context.for_size {
        return;
    }
    for _ in 0..ROUNDS {
        let mut replacements = SecondaryMap::new();
        for class in classes(program, |outline| (outline.words, outline.constants)) {
            let pays = saving(program, &class, 0) > 0;
            for &duplicate in &class[1..] {
                replacements[duplicate] = Some(class[0]);
                if pays {
                    let signature = program.module.signature(duplicate);
                    let body =
                        program.bodies[duplicate].as_mut().expect("only functions with bodies are merged");
                    replace_by_thunk(body, signature, class[0], &[]);
                }
            }
        }
        let replacement = |op| if let Op::Call(callee) = op { replacements[callee] } else { None };
        let is_replaced = |function: &Function| function.ops().any(|op| replacement(op).is_some());
        if !program.par_functions().any(|(_, function)| is_replaced(function)) {
            break;
        }
        program.transform_functions(|_, _, function| {
            for call in function.values() {
                replacement(function.op(call))
                    .into_iter()
                    .for_each(|callee| function.set_op(call, Op::Call(callee)));
            }
        });
    }
}

/// Merges the functions that differ only in constants.
pub fn similar(program: &mut Program, context: &Context) {
    if !context.for_size {
        return;
    }
    for class in classes(program, |outline| outline.words) {
        let outlines: Vec<_> = class.iter().map(|&func| Outline::of(program, func)).collect();
        // Each place where the constants differ has a parameter. Places that vary alike share one.
        let mut columns: FxHashMap<Vec<Const>, usize> = FxHashMap::default();
        let mut arguments = vec![vec![]; class.len()];
        let param_of_place = |place: usize| {
            let column: Vec<_> = outlines.iter().map(|outline| outline.constants[place]).collect();
            column.iter().any(|&constant| constant != column[0]).then(|| {
                *columns.entry(column).or_insert_with_key(|column| {
                    arguments
                        .iter_mut()
                        .zip(column)
                        .for_each(|(arguments, &constant)| arguments.push(constant));
                    arguments[0].len() - 1
                })
            })
        };
        let params: Vec<Option<usize>> = (0..outlines[0].constants.len()).map(param_of_place).collect();

        let (count, signature) = (arguments[0].len(), program.module.signature(class[0]).clone());
        let fits = (1..=MAX_NEW_PARAMS).contains(&count) && signature.params.len() + count <= MAX_PARAMS;
        if fits && saving(program, &class, count) > 0 {
            let types: Vec<Type> = arguments[0].iter().map(|constant| constant.ty()).collect();
            let shared = add_shared(program, class[0], &types, &params, context);
            for (&func, arguments) in class.iter().zip(&arguments) {
                let body = program.bodies[func].as_mut().expect("only functions with bodies are merged");
                replace_by_thunk(body, &signature, shared, arguments);
            }
        }
    }
}

/// The sets of several functions whose outlines have one `key`, in order.
fn classes<Key: Eq + Hash + Send>(program: &Program, key: fn(Outline) -> Key) -> Vec<Vec<FuncId>> {
    // Keys are large, so only those of functions with equal hashes are ever held together.
    let hash = |func| FxBuildHasher.hash_one(key(Outline::of(program, func)));
    let mut hashes: Vec<(u64, FuncId)> = program
        .par_functions()
        .filter(|(_, body)| !body.has_tail_call())
        .map(|(func, _)| (hash(func), func))
        .collect();
    hashes.sort_unstable();
    let alike = hashes.par_chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1);
    let split = |alike: &[(u64, FuncId)]| {
        let mut classes: FxHashMap<Key, Vec<FuncId>> = FxHashMap::default();
        alike
            .iter()
            .for_each(|&(_, func)| classes.entry(key(Outline::of(program, func))).or_default().push(func));
        classes.into_values().filter(|class| class.len() > 1)
    };
    let mut classes: Vec<_> = alike.flat_map_iter(split).collect();
    classes.sort_unstable();
    classes
}

/// About how many bytes it saves if `class` shares a body that has `new_params` more parameters.
fn saving(program: &Program, class: &[FuncId], new_params: usize) -> usize {
    let body = program.bodies[class[0]].as_ref().expect("only functions with bodies have outlines");
    let thunk = THUNK_BYTES + body.params(Block::ENTRY).len() * PARAM_BYTES + new_params * CONSTANT_BYTES;
    let thunks = if new_params == 0 { class.len() - 1 } else { class.len() };
    ((class.len() - 1) * body.size() * INST_BYTES).saturating_sub(thunks * thunk)
}

/// Makes `function` pass its parameters to `callee`, with `constants` after them.
fn replace_by_thunk(function: &mut Function, signature: &Signature, callee: FuncId, constants: &[Const]) {
    *function = Function::standing_for(function);
    let entry = function.add_block(&signature.params);
    let mut args = function.params(entry).to_vec();
    args.extend(constants.iter().map(|&constant| function.add_const(constant)));
    let results = function.append_call(entry, Op::Call(callee), &args, signature);
    function.set_exit(entry, Exit::Return, &results, &[]);
    function.compact(Substitution::default());
}

/// Adds a copy of `model` with more parameters. `params` has the one, if any, for each of its places.
fn add_shared(
    program: &mut Program,
    model: FuncId,
    types: &[Type],
    params: &[Option<usize>],
    context: &Context,
) -> FuncId {
    let mut body = program.bodies[model].clone().expect("only functions with bodies have outlines");
    let new: Vec<Value> = types.iter().map(|&ty| body.add_param(ty)).collect();
    let places = Outline::new(program.module.funcs[model].ty, &body).places;
    for ((list, position), param) in places.into_iter().zip(params) {
        param.iter().for_each(|&param| body[list][position] = new[param]);
    }
    body.blocks[Block::ENTRY].params = body.extended_list(body.blocks[Block::ENTRY].params, new);
    body.compact(Substitution::default());

    let mut signature = program.module.signature(model).clone();
    signature.params.extend(types);
    let shared = edit::add_clone(program, model, body, context.next_clone());
    program.module.funcs[shared].ty = program.module.intern(signature);
    shared
}

/// A compact function, written out so that equal words mean equal code apart from the constants.
#[derive(Default)]
struct Outline {
    words: Vec<Word>,
    /// The constant in each place where a parameter could stand instead.
    constants: Vec<Const>,
    places: Vec<(List, usize)>,
}

#[derive(PartialEq, Eq, Hash)]
enum Word {
    Signature(TypeId),
    /// Defines the next value.
    Define(Op, Option<Type>),
    Use(u32),
    Constant(Type),
    /// Half of a constant for which no parameter can stand.
    Fixed(u64),
    Exit(Discriminant<Exit>),
    Case(u32),
    Edge(Block),
}

impl Outline {
    fn of(program: &Program, func: FuncId) -> Outline {
        let body = program.bodies[func].as_ref().expect("only functions with bodies have outlines");
        Outline::new(program.module.funcs[func].ty, body)
    }

    fn new(ty: TypeId, function: &Function) -> Outline {
        // Equal constants are one value, so values are counted without them.
        let counted = function.values().scan(0, |count, value| {
            *count += u32::from(function.constant(value).is_none());
            Some(*count)
        });
        let numbers: Vec<u32> = counted.collect();
        let mut outline = Outline { words: vec![Word::Signature(ty)], ..Outline::default() };
        for (block, data) in function.blocks.iter() {
            for value in function.defined_in(block) {
                outline.words.push(Word::Define(function.op(value), function.result_type(value)));
                // Lanes and clauses are immediates in all but form.
                let is_fixed = matches!(function.op(value), Op::Shuffle | Op::Caught);
                outline.add_uses(function, function.arg_list(value), &numbers, is_fixed);
            }
            outline.words.push(Word::Exit(discriminant(&data.exit)));
            if let Exit::Switch(cases) = &data.exit {
                outline.words.extend(cases.iter().copied().map(Word::Case));
            }
            outline.add_uses(function, data.operands, &numbers, false);
            for edge in &data.edges {
                outline.words.push(Word::Edge(edge.target));
                outline.add_uses(function, edge.args, &numbers, false);
            }
        }
        outline
    }

    fn add_uses(&mut self, function: &Function, list: List, numbers: &[u32], is_fixed: bool) {
        for (position, &value) in function[list].iter().enumerate() {
            let Some(constant) = function.constant(value) else {
                self.words.push(Word::Use(numbers[value.index()]));
                continue;
            };
            self.words.push(Word::Constant(constant.ty()));
            if is_fixed {
                self.words.extend([constant.unsigned(), (constant.bits() >> 64) as u64].map(Word::Fixed));
            } else {
                self.constants.push(constant);
                self.places.push((list, position));
            }
        }
    }
}
