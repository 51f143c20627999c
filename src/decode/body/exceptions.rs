//! Decoding `try_table`. Entering one does nothing: each call and throw within it gets a suffix with the
//! clauses in force, and a block for each clause that fetches what was thrown and branches to its label.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wasmparser::{Catch, TryTable};

use super::Builder;
use crate::analysis::Pred;
use crate::ir::*;

/// A clause in force, with the position of the frame that it branches to.
pub type Handler = (Clause, usize);

impl Builder<'_> {
    pub(super) fn begin_try(&mut self, block: Block, table: &TryTable) {
        let own = table.catches.iter().map(|&catch| {
            let (tag, keeps_exception, label) = match catch {
                Catch::One { tag, label } => (Some(tag), false, label),
                Catch::OneRef { tag, label } => (Some(tag), true, label),
                Catch::All { label } => (None, false, label),
                Catch::AllRef { label } => (None, true, label),
            };
            (
                Clause { tag: tag.map(TagId::from_u32), keeps_exception },
                self.frames.len() - 1 - label as usize,
            )
        });
        // A clause after one for the same tag, or after one for every tag, never applies.
        let mut tags = rustc_hash::FxHashSet::default();
        let applies = |(clause, _): &Handler| !tags.contains(&None) && tags.insert(clause.tag);
        let handlers = own.chain(self.handlers().iter().copied()).filter(applies).collect();
        self.open(block, table.ty);
        self.frame().handlers = handlers;
    }

    fn handlers(&self) -> &[Handler] {
        self.frames.last().map_or(&[], |frame| &frame.handlers)
    }

    pub(super) fn throw(&mut self, block: Block, op: Op) {
        let arity = if let Op::Throw(tag) = op { self.context.module.payload(tag).len() } else { 1 };
        let throw = self.apply(block, op, arity, None);
        self.catch(block, throw);
        self.exit(Exit::Unreachable, &[], &[]);
    }

    /// Lets the clauses in force catch what `call`, which has just been added to `block`, throws.
    pub(super) fn catch(&mut self, block: Block, call: Value) {
        let handlers = self.frame().handlers.clone();
        if handlers.is_empty() {
            return;
        }
        let clauses = handlers.iter().map(|(clause, _)| self.constant(clause.to_const()));
        let args: SmallVec<[Value; 4]> = [call].into_iter().chain(clauses).collect();
        let caught = self.function.append(block, Op::Caught, &args, Some(Type::I32));
        // The landing blocks come first, so that the code after the call still continues the last block.
        let first = self.function.blocks.len();
        let targets = [handlers.len()].into_iter().chain(0..handlers.len());
        let edges: Vec<Edge> =
            targets.map(|offset| Edge::new(Block::new(first + offset), List::default())).collect();
        self.exit(Exit::Switch((0..edges.len() as u32).collect()), &[caught], &edges);
        handlers.iter().for_each(|&handler| self.land(handler));
        self.current = Some(self.function.add_block(&[]));
    }

    fn land(&mut self, (clause, frame): Handler) {
        let (block, height) = (self.function.add_block(&[]), self.stack.len());
        if let Some(tag) = clause.tag {
            for (&ty, position) in self.context.module.payload(tag).iter().zip(0..) {
                self.apply(block, Op::Payload(tag, position), 0, Some(ty));
            }
        }
        if clause.keeps_exception {
            self.apply(block, Op::Exception, 0, Some(Type::ExnRef));
        }
        let edge = self.edge(Pred { block, position: 0 }, (self.frames.len() - 1 - frame) as u32);
        self.function.set_exit(block, Exit::Jump, &[], &[edge]);
        self.stack.truncate(height);
    }
}
