//! What a clause does with the values that it delivers.
//!
//! The IR reads them some time after the catch, but WebAssembly hands them over on the stack. So each clause
//! first stores them. Where its handler would begin by doing that, the clause takes those stores over.
//! Otherwise the values go through locals that serve the whole function. Linear.

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use super::graph::{Graph, Transfer};
use crate::encode::stack::instr::{Catch, Instr, Local};
use crate::ir::{Clause, Module, Op};

pub struct CatchData {
    pub clause: Clause,
    /// Takes what the clause delivers off the stack.
    pub code: Vec<Instr>,
}

pub type Catches = PrimaryMap<Catch, CatchData>;

/// Replaces each read of what has been caught.
pub fn deliver(graph: &mut Graph, module: &Module, clauses: &PrimaryMap<Catch, Clause>) -> Catches {
    if clauses.is_empty() {
        return Catches::new();
    }
    let cfg = graph.cfg();
    let mut own_stores = FxHashMap::default();
    for block in cfg.blocks() {
        let Transfer::Catch(pad) = graph.nodes[block].transfer else { continue };
        for (position, handler) in graph.nodes[block].targets.clone().into_iter().enumerate() {
            if cfg.preds(handler).len() == 1 {
                for (reader, store) in take_first_stores(&mut graph.nodes[handler].code) {
                    own_stores.insert((pad.catch(position), reader), store);
                }
            }
        }
    }

    let mut shared: FxHashMap<Op, Local> = FxHashMap::default();
    for instr in graph.nodes.values_mut().flat_map(|node| &mut node.code) {
        if let Instr::Op { op: reader @ (Op::Payload(..) | Op::Exception), ty: Some(ty), .. } = *instr {
            *instr = Instr::Get(*shared.entry(reader).or_insert_with(|| graph.locals.push(ty.with_null())));
        }
    }

    let mut catches = Catches::new();
    for (catch, &clause) in clauses {
        let store = |reader: Op| match (own_stores.get(&(catch, reader)), shared.get(&reader)) {
            (Some(&store), _) => store,
            (None, Some(&local)) => Instr::Set(local),
            (None, None) => Instr::Drop,
        };
        catches
            .push(CatchData { clause, code: readers(module, clause).into_iter().rev().map(store).collect() });
    }
    catches
}

/// The operation that reads each value which `clause` delivers.
fn readers(module: &Module, clause: Clause) -> Vec<Op> {
    let mut readers = vec![];
    if let Some(tag) = clause.tag {
        readers.extend((0..module.payload(tag).len() as u32).map(|position| Op::Payload(tag, position)));
    }
    if clause.keeps_exception {
        readers.push(Op::Exception);
    }
    readers
}

/// Removes the stores of caught values with which `code` begins, and returns each with its reader. A handler
/// reads each value only once. The stores may be done in any order.
fn take_first_stores(code: &mut Vec<Instr>) -> Vec<(Op, Instr)> {
    let mut stores = vec![];
    let mut taken = 0;
    while let [Instr::Op { op: reader @ (Op::Payload(..) | Op::Exception), .. }, next, ..] = code[taken..] {
        match next {
            Instr::Drop => stores.push((reader, next)),
            Instr::Set(local) | Instr::Tee(local) if !code[..taken].contains(&Instr::Set(local)) => {
                stores.push((reader, Instr::Set(local)));
            }
            _ => break,
        }
        if let Instr::Tee(local) = next {
            code[taken + 1] = Instr::Get(local);
            taken += 1;
            break;
        }
        taken += 2;
    }
    code.drain(..taken);
    stores
}
