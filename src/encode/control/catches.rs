//! Putting the meaning of the call suffixes back: calls that catch exceptions, and tail calls.
//!
//! A call with handlers has a node to itself, which is written inside a `try_table`. Each clause leaves
//! what it caught in locals that serve the whole function, and then branches to its handler.

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use super::graph::{Graph, Transfer, TryId};
use crate::encode::census::delivered_types;
use crate::encode::prepare::call_suffixes::{CallSuffixes, CaughtCall};
use crate::encode::stack::instr::{Instr, Local};
use crate::ir::{Clause, Module, Op, Type};

/// A clause, with the types of the values that it delivers and the locals that receive them.
pub struct Landing {
    pub clause: Clause,
    pub types: Vec<Type>,
    pub locals: Vec<Local>,
}

/// The landings of each call with handlers.
pub type Tries = PrimaryMap<TryId, Vec<Landing>>;

/// `graph` must still have the function's blocks as its first nodes.
pub fn restore(suffixes: CallSuffixes, module: &Module, graph: &mut Graph) -> Tries {
    let Graph { nodes, locals } = graph;
    for block in suffixes.tail_calls {
        end_in_tail_call(&mut nodes[block].code);
    }

    let mut caught = CaughtValues { all_locals: locals, by_reader: FxHashMap::default() };
    for instr in nodes.values_mut().flat_map(|node| &mut node.code) {
        if let Instr::Op { op: reader @ (Op::Payload(..) | Op::Exception), ty: Some(ty), .. } = *instr {
            *instr = Instr::Get(caught.local(reader, ty));
        }
    }

    let mut tries = Tries::new();
    for CaughtCall { block, clauses } in suffixes.caught_calls {
        let landings = clauses.into_iter().map(|clause| caught.landing(module, clause)).collect();
        let node = &mut nodes[block];
        // The last instruction pushes the constant that stood in for the suffix.
        node.code.pop();
        node.transfer = Transfer::Try(tries.push(landings));
    }
    tries
}

/// Makes the last operation of `code`, which is a call, a tail call. What follows only stores its results.
fn end_in_tail_call(code: &mut Vec<Instr>) {
    while let Some(last) = code.pop() {
        if let Instr::Op { op, pops, .. } = last {
            code.push(Instr::TailCall { op, pops });
            return;
        }
    }
}

/// The locals that hold what was last caught.
struct CaughtValues<'a> {
    all_locals: &'a mut PrimaryMap<Local, Type>,
    /// One for each [`Op::Payload`], and one for [`Op::Exception`].
    by_reader: FxHashMap<Op, Local>,
}

impl CaughtValues<'_> {
    fn local(&mut self, reader: Op, ty: Type) -> Local {
        *self.by_reader.entry(reader).or_insert_with(|| self.all_locals.push(ty.with_null()))
    }

    fn landing(&mut self, module: &Module, clause: Clause) -> Landing {
        let mut locals = vec![];
        if let Some(tag) = clause.tag {
            for (position, &ty) in (0..).zip(module.payload(tag)) {
                locals.push(self.local(Op::Payload(tag, position), ty));
            }
        }
        if clause.keeps_exception {
            locals.push(self.local(Op::Exception, Type::ExnRef));
        }
        Landing { clause, types: delivered_types(module, clause), locals }
    }
}
