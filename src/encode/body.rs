//! Encoding one function body: the stages in order, and then the bytes.

use cranelift_entity::SecondaryMap;
use wasm_encoder::{BlockType, Encode, Instruction};

use super::control::catches::{self, Landing};
use super::control::graph::Graph;
use super::control::structure::{Kind, Scope, Step, structure};
use super::control::{reducible, tails};
use super::indices::Indices;
use super::locals::assign;
use super::locals::webs::Webs;
use super::operators::{self, value_type};
use super::prepare::call_suffixes::CallSuffixes;
use super::prepare::{references, wide};
use super::stack::instr::Instr;
use super::stack::stackify;
use super::{Context, TooLarge};
use crate::analysis::{Cfg, Dominators};
use crate::ir::{FuncId, Function, Type};

/// The limits of the JavaScript interface, which other engines have adopted.
const MAX_LOCALS: usize = 50_000;
const MAX_BYTES: usize = 7_654_321;

pub fn encode(
    context: &Context,
    id: FuncId,
    function: &Function,
) -> Result<wasm_encoder::Function, TooLarge> {
    let Context { module, indices, features, for_size } = *context;
    let signature = module.signature(id);
    let fused = features.wide_arithmetic().then(|| wide::fuse(function)).flatten();
    let function = fused.as_ref().unwrap_or(function);
    let refined =
        features.function_references().then(|| references::refine(module, signature, function)).flatten();
    let function = refined.as_ref().unwrap_or(function);
    let mut plain = function.has_call_suffixes().then(|| function.clone());
    let suffixes = plain.as_mut().map_or_else(CallSuffixes::default, CallSuffixes::extract);
    let function = plain.as_ref().unwrap_or(function);
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let is_reducible = cfg
        .blocks()
        .all(|block| cfg.succs(block).iter().all(|&succ| succ > block || dominators.dominates(succ, block)));

    let blocks = stackify::stackify(module, function, &cfg, features, is_reducible);
    let mut webs = Webs::new(function, &cfg, &dominators, &blocks, &suffixes);
    let locals = assign::assign(function, &blocks, &mut webs);
    let mut graph = Graph::new(function, signature, &cfg, blocks, &webs, locals);
    let tries = catches::restore(suffixes, module, &mut graph);
    graph.tidy();
    if !is_reducible {
        reducible::reduce(&mut graph);
    }
    if for_size {
        tails::merge(&mut graph, |instr| size(instr, indices));
    }

    let local_count = graph.locals.len();
    let declared = graph.locals.values().skip(signature.params.len());
    let mut body = wasm_encoder::Function::new_with_locals_types(declared.map(|&ty| value_type(ty, indices)));
    write(&mut body, structure(graph, signature.results.len(), for_size), &tries, indices);
    if local_count > MAX_LOCALS || body.byte_len() > MAX_BYTES { Err(TooLarge(id)) } else { Ok(body) }
}

fn size(instr: Instr, indices: &Indices) -> usize {
    let mut bytes = vec![];
    operators::single(instr, indices).encode(&mut bytes);
    bytes.len()
}

fn write(body: &mut wasm_encoder::Function, steps: Vec<Step>, tries: &[Vec<Landing>], indices: &Indices) {
    let block_type = |result: Option<Type>| {
        result.map_or(BlockType::Empty, |ty| BlockType::Result(value_type(ty, indices)))
    };
    // How many scopes are around each one, and around the next instruction.
    let (mut depths, mut depth) = (SecondaryMap::<Scope, u32>::new(), 0);
    let mut steps = steps.into_iter().peekable();
    while let Some(step) = steps.next() {
        let instruction = match step {
            Step::Code(first) => match steps.peek() {
                Some(&Step::Code(second)) if let Some(fused) = operators::fused(first, second) => {
                    steps.next();
                    fused
                }
                Some(&Step::Code(second)) if operators::is_needless_after(first, second) => {
                    steps.next();
                    operators::single(first, indices)
                }
                _ => operators::single(first, indices),
            },
            Step::Begin(scope, kind, result) => {
                depth += 1;
                depths[scope] = depth;
                match kind {
                    Kind::Block => Instruction::Block(block_type(result)),
                    Kind::Loop => Instruction::Loop(block_type(result)),
                    Kind::If => Instruction::If(block_type(result)),
                }
            }
            Step::Else => Instruction::Else,
            Step::End(_) => {
                depth -= 1;
                Instruction::End
            }
            Step::Br(Scope::BODY) => Instruction::Return,
            Step::Br(scope) => Instruction::Br(depth - depths[scope]),
            Step::BrIf(scope) => Instruction::BrIf(depth - depths[scope]),
            Step::BrTable(table) => {
                let mut labels: Vec<u32> = table.iter().map(|&scope| depth - depths[scope]).collect();
                let default = labels.pop().expect("a table has a default");
                Instruction::BrTable(labels.into(), default)
            }
            Step::Unreachable => Instruction::Unreachable,
            Step::Try(number, code, labels) => {
                let code: Vec<_> = code.into_iter().map(|instr| operators::single(instr, indices)).collect();
                let labels: Vec<u32> = labels.iter().map(|&scope| depth - depths[scope]).collect();
                catches::write_try(body, &code, &tries[number as usize], &labels, indices);
                continue;
            }
            Step::Boundary => continue,
        };
        body.instruction(&instruction);
    }
    body.instruction(&Instruction::End);
}
