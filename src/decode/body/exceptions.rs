//! Decoding `try_table` and the throws.
//!
//! Entering a `try_table` does nothing. Each call and throw within it gets a suffix with the clauses in
//! force, and for each clause a *landing*: a block that fetches what was thrown and branches to the clause's
//! label.
//!
//! With many clauses, that would cost clauses times calls. Such a call instead catches everything, and goes
//! to the `try_table`'s *shared pad*, which throws the exception again and has the only landings:
//!
//! ```text
//! call f; caught [all]  -> pad
//! call g; caught [all]  -> pad
//! pad: throw_ref exception; caught [tag 0, tag 1, ..., all]  -> landing 0, landing 1, ..., the outer pad
//! ```
//!
//! Throwing an exception again changes neither its tag, its values nor its identity, and nothing runs in
//! between, so the same clause catches it. `handlers` chooses between the two routes.

use anyhow::Result;
use cranelift_entity::EntityRef;
use wasmparser::{Catch, TryTable};

use super::builder::{Builder, Values};
use super::handlers::{Handler, Route, catches_everything};
use crate::analysis::Pred;
use crate::ir::*;

/// What becomes of an exception for which a call has no landing.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Otherwise {
    LeaveFunction,
    GoToPad,
}

impl Builder<'_> {
    pub fn begin_try(&mut self, block: Block, table: &TryTable) {
        let handlers = table.catches.iter().map(|&catch| self.handler(catch)).collect();
        self.open(block, table.ty);
        self.try_tables.begin(&self.context.module, self.level(0), handlers);
    }

    fn handler(&self, catch: Catch) -> Handler {
        let (tag, keeps_exception, depth) = match catch {
            Catch::One { tag, label } => (Some(tag), false, label),
            Catch::OneRef { tag, label } => (Some(tag), true, label),
            Catch::All { label } => (None, false, label),
            Catch::AllRef { label } => (None, true, label),
        };
        Handler {
            clause: Clause { tag: tag.map(TagId::from_u32), keeps_exception },
            target: self.level(depth),
        }
    }

    /// Adds the shared pad of the construct that is about to close, if it is a `try_table` that needs one.
    pub fn end_try(&mut self) -> Result<()> {
        let Some(table) = self.try_tables.end(self.level(0)) else { return Ok(()) };
        if table.edges_to_pad.is_empty() {
            return Ok(());
        }
        self.jump_to_end()?;
        let pad = self.join_edges(&table.edges_to_pad);
        self.apply(pad, Op::Exception, 0, Some(Type::ExnRef));
        let throw = self.apply(pad, Op::ThrowRef, 1, None);
        let has_outer_handlers =
            self.try_tables.innermost().is_some() && !catches_everything(&table.handlers);
        let otherwise = if has_outer_handlers { Otherwise::GoToPad } else { Otherwise::LeaveFunction };
        self.add_suffix(pad, throw, &table.handlers, otherwise)?;
        self.exit(Exit::Unreachable, &[], &[]);
        Ok(())
    }

    pub fn throw(&mut self, block: Block, op: Op, arity: usize) -> Result<()> {
        self.budget.spend(arity)?;
        let throw = self.apply(block, op, arity, None);
        self.catch(block, throw)?;
        self.exit(Exit::Unreachable, &[], &[]);
        Ok(())
    }

    /// Lets the clauses in force catch what `call`, which has just been added to `block`, throws.
    pub fn catch(&mut self, block: Block, call: Value) -> Result<()> {
        match self.try_tables.route() {
            None => Ok(()),
            Some(Route::Landings(handlers)) => {
                self.add_suffix(block, call, &handlers, Otherwise::LeaveFunction)
            }
            Some(Route::Pad) => self.add_suffix(block, call, &[], Otherwise::GoToPad),
        }
    }

    /// Ends `block` with a switch on what `call` throws, and begins the block for when it throws nothing.
    fn add_suffix(
        &mut self,
        block: Block,
        call: Value,
        handlers: &[Handler],
        otherwise: Otherwise,
    ) -> Result<()> {
        if handlers.is_empty() && otherwise == Otherwise::LeaveFunction {
            return Ok(());
        }
        // The landings come first, so that the code after the call still continues the last block.
        let first_landing = self.function.blocks.len();
        let edge_past = |landings: usize| Edge::new(Block::new(first_landing + landings), List::default());
        let mut args = Values::from_slice(&[call]);
        let mut edges = vec![edge_past(handlers.len())];
        for (index, handler) in handlers.iter().enumerate() {
            args.push(self.constant(handler.clause.to_const()));
            edges.push(edge_past(index));
        }
        if otherwise == Otherwise::GoToPad {
            let table = self.try_tables.innermost().expect("a pad belongs to an open `try_table`");
            table.edges_to_pad.push(Pred { block, position: edges.len() });
            args.push(self.constant(Clause { tag: None, keeps_exception: true }.to_const()));
            edges.push(self.edge_to_next());
        }
        let caught = self.function.append(block, Op::Caught, &args, Some(Type::I32));
        self.exit(Exit::Switch((0..edges.len() as u32).collect()), &[caught], &edges);
        for &handler in handlers {
            self.add_landing(handler)?;
        }
        self.continue_in_new_block();
        Ok(())
    }

    fn add_landing(&mut self, Handler { clause, target }: Handler) -> Result<()> {
        let block = self.function.add_block(&[]);
        let height = self.stack.len();
        if let Some(tag) = clause.tag {
            for (index, &ty) in (0..).zip(self.context.module.payload(tag)) {
                self.apply(block, Op::Payload(tag, index), 0, Some(ty));
            }
        }
        if clause.keeps_exception {
            self.apply(block, Op::Exception, 0, Some(Type::ExnRef));
        }
        self.current = Some(block);
        self.jump(block, target)?;
        self.stack.truncate(height);
        Ok(())
    }
}
