//! Decoding structured control and branches.
//!
//! A block is created when its code begins, so blocks are numbered in source order and each construct
//! covers a range of them. Edges to a construct's end wait in its frame until then.

use anyhow::Result;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wasmparser::{BlockType, BrTable};

use super::builder::{Builder, Frame, Values};
use super::handlers::Level;
use crate::analysis::Pred;
use crate::decode::locals::Construct;
use crate::ir::*;

/// The positions of a branch's two edges.
pub const IF_TRUE: usize = 0;
pub const IF_FALSE: usize = 1;

impl Builder<'_> {
    /// Opens a construct, and returns how many parameters it has.
    pub fn open(&mut self, entry: Block, ty: BlockType) -> usize {
        let (params, results) = match ty {
            BlockType::Empty => (0, 0),
            BlockType::Type(_) => (0, 1),
            BlockType::FuncType(index) => {
                let signature = self.context.module.types.signature(self.context.type_id(index));
                (signature.params.len(), signature.results.len())
            }
        };
        self.frames.push(Frame::new(entry, self.stack.len() - params, results));
        params
    }

    pub fn begin_loop(&mut self, block: Block, ty: BlockType) -> Result<()> {
        let params = self.open(block, ty);
        let edge = self.edge_with_values(params)?;
        self.exit(Exit::Jump, &[], &[edge]);
        let header = self.begin_join(edge.args);
        let frame = self.innermost();
        frame.header = Some(header);
        frame.arity = params;
        Ok(())
    }

    pub fn begin_if(&mut self, block: Block, ty: BlockType) -> Result<()> {
        let condition = self.pop();
        let params = self.open(block, ty);
        self.budget.spend(params)?;
        self.innermost().else_params = Some(Values::from_slice(self.top(params)));
        // The second edge is redirected at the `else`, or at the `end` if there is none.
        let edge = self.edge_to_next();
        self.exit(Exit::Branch, &[condition], &[edge, edge]);
        self.continue_in_new_block();
        Ok(())
    }

    pub fn begin_else(&mut self) -> Result<()> {
        self.jump_to_end()?;
        let params = self.innermost().else_params.take().expect("an `if` is open");
        let if_false = Pred { block: self.innermost().entry, position: IF_FALSE };
        let block = self.begin_block(&[]);
        self.stack.extend(params);
        if_false.redirect(&mut self.function, block);
        Ok(())
    }

    /// Closes the innermost construct. Its end gets a block of its own only if something branches to it.
    pub fn close(&mut self) -> Result<()> {
        if let Some(params) = self.innermost().else_params.take() {
            let entry = self.innermost().entry;
            self.function.blocks[entry].edges[IF_FALSE].args = self.function.add_list(params);
            self.innermost().edges_to_end.push(Pred { block: entry, position: IF_FALSE });
        }
        let Frame { entry, header, .. } = *self.innermost();
        if let Some(header) = header {
            self.locals.add_construct(header, Construct { entry, end: self.function.blocks.next_key() });
        } else if !self.innermost().edges_to_end.is_empty() {
            self.jump_to_end()?;
            let edges = std::mem::take(&mut self.innermost().edges_to_end);
            self.join_edges(&edges);
        }
        self.frames.pop();
        Ok(())
    }

    /// Begins the block that `edges`, which come from within the innermost construct, have been waiting for.
    pub fn join_edges(&mut self, edges: &[Pred]) -> Block {
        let join = self.begin_join(edges[0].edge(&self.function).args);
        for edge in edges {
            edge.redirect(&mut self.function, join);
        }
        let entry = self.innermost().entry;
        self.locals.add_construct(join, Construct { entry, end: join });
        join
    }

    /// Begins a block with parameters like `args`.
    fn begin_join(&mut self, args: List) -> Block {
        let function = &self.function;
        let types: SmallVec<[Type; 4]> = function[args].iter().map(|&arg| function.ty(arg)).collect();
        self.begin_block(&types)
    }

    pub fn jump_to_end(&mut self) -> Result<()> {
        match self.current {
            Some(block) => self.jump(block, self.level(0)),
            None => Ok(()),
        }
    }

    pub fn jump(&mut self, block: Block, target: Level) -> Result<()> {
        let edge = self.edge_to(Pred { block, position: 0 }, target)?;
        self.exit(Exit::Jump, &[], &[edge]);
        Ok(())
    }

    /// Ends a block with a branch, of which the edge `taken` goes to `target` and the other goes on.
    pub fn branch(&mut self, condition: Value, taken: Pred, target: Level) -> Result<()> {
        let mut edges = [self.edge_to_next(); 2];
        edges[taken.position] = self.edge_to(taken, target)?;
        self.exit(Exit::Branch, &[condition], &edges);
        self.continue_in_new_block();
        Ok(())
    }

    /// Ends `block` with a switch that has one edge for each distinct target.
    pub fn br_table(&mut self, block: Block, table: &BrTable) -> Result<()> {
        let index = self.pop();
        let mut cases = vec![];
        let mut edges = vec![];
        let mut edge_of_depth = FxHashMap::default();
        for depth in table.targets().chain([Ok(table.default())]) {
            let depth = depth?;
            let position = *edge_of_depth.entry(depth).or_insert(edges.len());
            if position == edges.len() {
                edges.push(self.edge_to(Pred { block, position }, self.level(depth))?);
            }
            cases.push(position as u32);
        }
        self.exit(Exit::Switch(cases.into()), &[index], &edges);
        Ok(())
    }

    pub fn return_results(&mut self) -> Result<()> {
        let arity = self.frames[0].arity;
        self.budget.spend(arity)?;
        self.exit(Exit::Return, &Values::from_slice(self.top(arity)), &[]);
        Ok(())
    }

    /// The edge that `source` is to be: a branch to the construct `target`.
    pub fn edge_to(&mut self, source: Pred, Level(target): Level) -> Result<Edge> {
        let mut edge = self.edge_with_values(self.frames[target].arity)?;
        match self.frames[target].header {
            Some(header) => edge.target = header,
            None => self.frames[target].edges_to_end.push(source),
        }
        Ok(edge)
    }

    /// An edge to the block that is created next.
    pub fn edge_to_next(&self) -> Edge {
        Edge::new(self.function.blocks.next_key(), List::default())
    }

    /// An edge to the block that is created next, with the top `arity` values.
    fn edge_with_values(&mut self, arity: usize) -> Result<Edge> {
        self.budget.spend(arity)?;
        let values = &self.stack[self.stack.len() - arity..];
        Ok(self.function.add_edge(self.function.blocks.next_key(), values))
    }
}
