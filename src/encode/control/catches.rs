//! Calls that catch exceptions, and tail calls.
//!
//! A call with handlers gets a node to itself, which is written inside a `try_table`. Each clause leaves
//! what it caught in locals that serve the whole function, and then branches to its handler.

use rustc_hash::FxHashMap;
use wasm_encoder::{BlockType, Catch, Instruction};

use super::graph::{Graph, Transfer};
use crate::encode::indices::Indices;
use crate::encode::operators::value_type;
use crate::encode::prepare::call_suffixes::CallSuffixes;
use crate::encode::stack::instr::{Instr, Local};
use crate::ir::*;

/// A clause, with the locals that receive what it catches.
pub struct Landing {
    clause: Clause,
    locals: Vec<Local>,
    types: Vec<Type>,
}

/// Puts the meaning of `suffixes` back into a graph that still has the function's blocks as its first nodes.
/// Returns the landings of each `Transfer::Try`.
pub fn restore(suffixes: CallSuffixes, module: &Module, graph: &mut Graph) -> Vec<Vec<Landing>> {
    for block in suffixes.tail_calls {
        let code = &mut graph.nodes[block].code;
        while let Some(last) = code.pop() {
            if let Instr::Op { op, pops, .. } = last {
                code.push(Instr::TailCall { op, pops });
                break;
            }
        }
    }

    let mut locals = FxHashMap::default();
    let mut local = |op: Op, ty: Type| *locals.entry(op).or_insert_with(|| graph.locals.push(ty.with_null()));
    for instr in graph.nodes.values_mut().flat_map(|node| &mut node.code) {
        if let Instr::Op { op: op @ (Op::Payload(..) | Op::Exception), ty: Some(ty), .. } = *instr {
            *instr = Instr::Get(local(op, ty));
        }
    }
    let mut landing = |clause: Clause| {
        let payload = clause.tag.into_iter().flat_map(|tag| {
            module.payload(tag).iter().zip(0..).map(move |(&ty, position)| (Op::Payload(tag, position), ty))
        });
        let values = payload.chain(clause.keeps_exception.then_some((Op::Exception, Type::ExnRef)));
        let (locals, types) = values.map(|(op, ty)| (local(op, ty), ty)).unzip();
        Landing { clause, locals, types }
    };
    let tries = suffixes.catches.into_iter().zip(0..).map(|((block, clauses), number)| {
        let node = &mut graph.nodes[block];
        node.code.pop();
        node.transfer = Transfer::Try(number);
        clauses.into_iter().map(&mut landing).collect()
    });
    tries.collect()
}

/// Writes `code` in a `try_table`. `depths` are those of the label to go on at, and then of each handler's.
pub fn write_try(
    body: &mut wasm_encoder::Function,
    code: &[Instruction],
    landings: &[Landing],
    depths: &[u32],
    indices: &Indices,
) {
    // A clause that delivers values needs a block to receive them. The others branch straight to their labels.
    let receivers = || landings.iter().zip(&depths[1..]).filter(|(landing, _)| !landing.types.is_empty());
    let mut open = receivers().count() as u32;
    for (landing, _) in receivers().rev() {
        body.instruction(&Instruction::Block(match landing.types[..] {
            [ty] => BlockType::Result(value_type(ty, indices)),
            _ => BlockType::FunctionType(indices.clause_type(landing.clause)),
        }));
    }
    let mut own_labels = 0..;
    let catches = landings.iter().zip(&depths[1..]).map(|(Landing { clause, types, .. }, depth)| {
        let label =
            if types.is_empty() { depth + open } else { own_labels.next().expect("the range has no end") };
        match (clause.tag.map(TagId::as_u32), clause.keeps_exception) {
            (Some(tag), false) => Catch::One { tag, label },
            (Some(tag), true) => Catch::OneRef { tag, label },
            (None, false) => Catch::All { label },
            (None, true) => Catch::AllRef { label },
        }
    });
    body.instruction(&Instruction::TryTable(BlockType::Empty, catches.collect()));
    code.iter().for_each(|instruction| _ = body.instruction(instruction));
    body.instruction(&Instruction::End).instruction(&Instruction::Br(depths[0] + open));
    for (landing, depth) in receivers() {
        open -= 1;
        body.instruction(&Instruction::End);
        landing
            .locals
            .iter()
            .rev()
            .for_each(|local| _ = body.instruction(&Instruction::LocalSet(local.as_u32())));
        body.instruction(&Instruction::Br(depth + open));
    }
}
