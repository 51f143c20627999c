//! Decoding `try_table`, legacy `try`, and the throws.
//!
//! Entering either construct does nothing. Each call and throw within it gets a suffix with the clauses in
//! force, and an edge to each clause's *landing*: a block that fetches what was thrown. In a `try_table` the
//! landing then branches to the clause's label, and in a `try` it goes on with the code of the `catch`.
//!
//! With many clauses, that would cost clauses times calls. Such a call instead catches everything, and goes
//! to the construct's *pad*, which throws the exception again and has the edges to the landings:
//!
//! ```text
//! call f; caught [all]  -> pad
//! call g; caught [all]  -> pad
//! pad: throw_ref exception; caught [tag 0, tag 1, ..., all]  -> landing 0, landing 1, ..., the outer pad
//! ```
//!
//! Throwing an exception again changes neither its tag, its values nor its identity, and nothing runs in
//! between, so the same clause catches it. `handlers` chooses between the two routes. A `try` that is to be
//! written as one again always has a pad, which is what keeps it in one piece through the passes.

use anyhow::Result;
use wasmparser::{BlockType, Catch, TryTable};

use super::builder::{Builder, Values};
use super::handlers::{Destination, Handler, Level};
use super::try_endings::Ending;
use crate::analysis::Pred;
use crate::ir::*;

/// What a construct has yet to do about its clauses.
#[derive(Default)]
pub enum Clauses {
    #[default]
    None,
    /// Those of a `try_table`, each with the construct that it branches to.
    Table(Vec<(Handler, Level)>),
    Legacy {
        /// Those whose `catch` is still to come.
        later: std::vec::IntoIter<Handler>,
        /// What the present `catch` has caught, if a `rethrow` names it.
        exception: Option<Value>,
    },
}

impl Builder<'_> {
    pub fn begin_try_table(&mut self, block: Block, table: &TryTable) {
        let labelled: Vec<_> = table.catches.iter().map(|&catch| self.labelled_handler(catch)).collect();
        let handlers: Vec<_> = labelled.iter().map(|&(handler, _)| handler).collect();
        self.open(block, table.ty);
        self.innermost().clauses = Clauses::Table(labelled);
        self.tries.begin(&self.context.module, self.level(0), &handlers);
    }

    fn labelled_handler(&mut self, catch: Catch) -> (Handler, Level) {
        let (tag, keeps_exception, depth) = match catch {
            Catch::One { tag, label } => (Some(tag), false, label),
            Catch::OneRef { tag, label } => (Some(tag), true, label),
            Catch::All { label } => (None, false, label),
            Catch::AllRef { label } => (None, true, label),
        };
        let clause = Clause { tag: tag.map(TagId::from_u32), keeps_exception };
        (self.tries.add_handler(clause), self.level(depth))
    }

    pub fn begin_try(&mut self, block: Block, ty: BlockType, offset: u64) -> Result<()> {
        let ending = self.try_endings.take(self.context, offset)?;
        self.open(block, ty);
        let level = self.level(0);
        match ending {
            Ending::Delegate(target) => self.tries.begin_delegating(level, target),
            Ending::Catches(clauses) if clauses.is_empty() => {}
            Ending::Catches(clauses) => {
                let handlers: Vec<_> =
                    clauses.into_iter().map(|clause| self.tries.add_handler(clause)).collect();
                if self.context.keeps_legacy_tries {
                    self.tries.begin_with_pad(level, &handlers);
                } else {
                    self.tries.begin(&self.context.module, level, &handlers);
                }
                self.innermost().clauses = Clauses::Legacy { later: handlers.into_iter(), exception: None };
            }
        }
        Ok(())
    }

    /// Begins the next `catch` or `catch_all` of a `try`. Its code is unreachable unless something throws to it.
    pub fn begin_catch(&mut self) -> Result<()> {
        self.jump_to_end()?;
        self.end_body()?;
        let Clauses::Legacy { mut later, .. } = std::mem::take(&mut self.innermost().clauses) else {
            unreachable!("a `catch` is in a `try`");
        };
        let handler = later.next().expect("each `catch` has been foreseen");
        let mut exception = None;
        if self.begin_landing(handler)?.is_some() && handler.clause.keeps_exception {
            exception = Some(self.pop());
        }
        self.innermost().clauses = Clauses::Legacy { later, exception };
        Ok(())
    }

    /// Adds the pad and the landings that the construct which is about to close still lacks.
    pub fn end_handlers(&mut self) -> Result<()> {
        self.end_body()?;
        if let Clauses::Table(labelled) = std::mem::take(&mut self.innermost().clauses) {
            for (handler, label) in labelled {
                if let Some(landing) = self.begin_landing(handler)? {
                    self.jump(landing, label)?;
                }
            }
        }
        Ok(())
    }

    /// Takes the innermost construct's clauses out of force, and adds its pad if anything goes there.
    fn end_body(&mut self) -> Result<()> {
        let Some(ended) = self.tries.end(self.level(0)) else { return Ok(()) };
        let Some(pad) = self.begin_destination(ended.pad)? else { return Ok(()) };
        self.apply(pad, Op::Exception, 0, Some(Type::ExnRef));
        let throw = self.apply(pad, Op::ThrowRef, 1, None);
        self.add_suffix(pad, throw, &self.tries.handlers_of_pad(ended));
        self.exit(Exit::Unreachable, &[], &[]);
        Ok(())
    }

    /// Begins the landing of `handler`, if anything goes there, with what its clause delivers on the stack.
    fn begin_landing(&mut self, Handler { clause, destination }: Handler) -> Result<Option<Block>> {
        let Some(landing) = self.begin_destination(destination)? else { return Ok(None) };
        if let Some(tag) = clause.tag {
            let payload = self.context.module.payload(tag);
            self.budget.spend(payload.len())?;
            for (index, &ty) in (0..).zip(payload) {
                self.apply(landing, Op::Payload(tag, index), 0, Some(ty));
            }
        }
        if clause.keeps_exception {
            self.apply(landing, Op::Exception, 0, Some(Type::ExnRef));
        }
        Ok(Some(landing))
    }

    fn begin_destination(&mut self, destination: Destination) -> Result<Option<Block>> {
        let edges = std::mem::take(&mut self.tries.edges[destination]);
        if edges.is_empty() {
            return Ok(None);
        }
        self.jump_to_end()?;
        Ok(Some(self.join_edges(&edges)))
    }

    pub fn throw(&mut self, block: Block, op: Op, arity: usize) -> Result<()> {
        self.budget.spend(arity)?;
        let throw = self.apply(block, op, arity, None);
        self.catch(block, throw);
        self.exit(Exit::Unreachable, &[], &[]);
        Ok(())
    }

    /// Throws what the `catch` of the construct at this level has caught.
    pub fn rethrow(&mut self, block: Block, Level(level): Level) -> Result<()> {
        let Clauses::Legacy { exception: Some(exception), .. } = self.frames[level].clauses else {
            unreachable!("each `rethrow` has been foreseen");
        };
        self.stack.push(exception);
        self.throw(block, Op::ThrowRef, 1)
    }

    /// Lets the clauses in force catch what `call`, which has just been added to `block`, throws.
    pub fn catch(&mut self, block: Block, call: Value) {
        if let Some(handlers) = self.tries.handlers_of_call() {
            self.add_suffix(block, call, &handlers);
        }
    }

    /// Ends `block` with a switch on what `call` throws, and begins the block for when it throws nothing.
    fn add_suffix(&mut self, block: Block, call: Value, handlers: &[Handler]) {
        if handlers.is_empty() {
            return;
        }
        let mut args = Values::from_slice(&[call]);
        for handler in handlers {
            self.tries.edges[handler.destination].push(Pred { block, position: args.len() });
            args.push(self.constant(handler.clause.to_const()));
        }
        // All but the first are redirected once their destinations begin.
        let edges = vec![self.edge_to_next(); args.len()];
        let caught = self.function.append(block, Op::Caught, &args, Some(Type::I32));
        self.exit(Exit::Switch((0..edges.len() as u32).collect()), &[caught], &edges);
        self.continue_in_new_block();
    }
}
