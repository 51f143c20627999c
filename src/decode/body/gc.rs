//! The operators of garbage collection in a function body.

use anyhow::Result;
use wasmparser::RefType;

use super::builder::Builder;
use super::control::{IF_FALSE, IF_TRUE};
use super::handlers::Level;
use crate::analysis::Pred;
use crate::decode::gc::DecodedGc;
use crate::ir::*;

impl Builder<'_> {
    pub fn gc(&mut self, block: Block, DecodedGc { gc, arity, defaults }: DecodedGc) -> Result<()> {
        self.budget.spend(defaults.len())?;
        let first = self.stack.len() + defaults.len() - arity;
        let zeros: Vec<Value> = defaults.iter().map(|ty| self.constant(Const::zero(ty.top()))).collect();
        self.stack.splice(first..first, zeros);
        self.apply(block, Op::Gc(gc), arity, gc.result_type(&self.context.module));
        Ok(())
    }

    /// The cast that follows the test is in a block of its own, since it is proven only on that edge.
    pub fn br_on_cast(&mut self, block: Block, target: Level, from: RefType, to: RefType) -> Result<()> {
        let (reference, succeeds) = (self.peek(), self.test(block, from, to));
        let stack = self.stack.len();
        // The second edge is redirected once the first one's block is done.
        let edge = self.edge_to_next();
        self.exit(Exit::Branch, &[succeeds], &[edge, edge]);

        self.continue_in_new_block();
        self.assume_cast(edge.target, to);
        self.jump(edge.target, target)?;

        self.continue_in_new_block();
        let rest = self.current.expect("a block has just begun");
        Pred { block, position: IF_FALSE }.redirect(&mut self.function, rest);
        self.stack[stack - 1] = reference;
        Ok(())
    }

    pub fn br_on_cast_fail(&mut self, block: Block, target: Level, from: RefType, to: RefType) -> Result<()> {
        let succeeds = self.test(block, from, to);
        self.branch(succeeds, Pred { block, position: IF_FALSE }, target)?;
        self.assume_cast(self.function.blocks[block].edges[IF_TRUE].target, to);
        Ok(())
    }

    /// Tests the top of the stack, which stays.
    fn test(&mut self, block: Block, from: RefType, to: RefType) -> Value {
        let context = self.context;
        let cast = Cast::new(&context.module.types, context.reference(from), context.reference(to));
        self.function.append(block, Op::Gc(Gc::Test(cast)), &[self.peek()], Some(Type::I32))
    }

    fn assume_cast(&mut self, block: Block, to: RefType) {
        let to = self.context.reference(to);
        self.apply(block, Op::Gc(Gc::Cast(Cast::proven(to))), 1, Some(to.into()));
    }
}
