//! Copying some blocks, within a function or from a callee into its caller.
//!
//! A copy keeps the weights of its edges and the positions of its instructions. Nothing leads to it yet, and
//! the blocks outside the region still use the original values: the rest is up to the pass. Linear.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Block, BlockData, Function, InlinedPositions, List, Value};

/// Which blocks and values are the copies of which.
pub struct ClonedRegion<'a> {
    blocks: &'a [Block],
    /// The copies of `blocks` are numbered in order from this one.
    first_copy: Block,
    values: FxHashMap<Value, Value>,
}

impl ClonedRegion<'_> {
    /// The copy of `block`, if that is in the region.
    pub fn block(&self, block: Block) -> Option<Block> {
        let index = self.blocks.binary_search(&block).ok()?;
        Some(Block::new(self.first_copy.index() + index))
    }

    /// The copy of a value that the region defines.
    pub fn value(&self, value: Value) -> Value {
        self.values[&value]
    }
}

impl Function {
    /// Adds a copy of `blocks`, which are in reverse postorder. An edge between two of them becomes an edge
    /// between their copies, and an edge that leaves them keeps its target.
    pub fn clone_region<'a>(&mut self, blocks: &'a [Block]) -> ClonedRegion<'a> {
        Cloner::run(self, None, blocks)
    }

    /// Adds a copy of the whole of the compact function `callee`, and returns the copy of its entry. The
    /// other copies follow it in order, and those that return still do.
    pub fn clone_callee(&mut self, callee: &Function, positions: InlinedPositions) -> Block {
        let blocks: Vec<Block> = callee.blocks.keys().collect();
        Cloner::run(self, Some(Callee { body: callee, positions }), &blocks).first_copy
    }
}

#[derive(Clone, Copy)]
struct Callee<'a> {
    body: &'a Function,
    positions: InlinedPositions,
}

struct Cloner<'a, 'region> {
    function: &'a mut Function,
    /// Where the region is, unless it is in `function` itself.
    callee: Option<Callee<'a>>,
    region: ClonedRegion<'region>,
}

impl<'a, 'region> Cloner<'a, 'region> {
    fn run(
        function: &'a mut Function,
        callee: Option<Callee<'a>>,
        blocks: &'region [Block],
    ) -> ClonedRegion<'region> {
        let first_copy = function.blocks.next_key();
        let source = callee.map_or(&*function, |callee| callee.body);
        let size = blocks.iter().map(|&block| source.blocks[block].size()).sum();
        let values = FxHashMap::with_capacity_and_hasher(size, Default::default());
        let region = ClonedRegion { blocks, first_copy, values };
        let mut cloner = Cloner { function, callee, region };
        // In reverse postorder, each value has its copy before any use needs it.
        for &block in blocks {
            cloner.copy_block(block);
        }
        cloner.region
    }

    fn source(&self) -> &Function {
        match self.callee {
            Some(callee) => callee.body,
            None => self.function,
        }
    }

    fn copy_block(&mut self, block: Block) {
        let mut data: BlockData = self.source().blocks[block].clone();
        for index in 0..data.params.len() {
            self.copy_definition(self.source()[data.params][index]);
        }
        data.params = self.copy_list(data.params);
        for inst in &mut data.insts {
            *inst = self.copy_definition(*inst);
        }
        data.operands = self.copy_list(data.operands);
        for edge in &mut data.edges {
            edge.target = self.region.block(edge.target).unwrap_or(edge.target);
            edge.args = self.copy_list(edge.args);
        }
        if let Some(callee) = self.callee {
            data.exit_position = callee.positions.of_exit(block);
        }
        self.function.blocks.push(data);
    }

    fn copy_definition(&mut self, value: Value) -> Value {
        let args = self.copy_uses(self.source().arg_list(value));
        let copy = self.function.add_inst(self.source().op(value), &args, self.source().result_type(value));
        let position = match self.callee {
            Some(callee) => callee.positions.of_inst(value),
            None => self.function.position(value),
        };
        self.function.set_position(copy, position);
        self.region.values.insert(value, copy);
        copy
    }

    fn copy_list(&mut self, list: List) -> List {
        let values = self.copy_uses(list);
        self.function.add_list(values)
    }

    fn copy_uses(&mut self, list: List) -> SmallVec<[Value; 8]> {
        let mut values = SmallVec::from_slice(&self.source()[list]);
        for value in &mut values {
            if let Some(&copy) = self.region.values.get(value) {
                *value = copy;
            } else if let Some(callee) = self.callee {
                let constant = callee.body.constant(*value).expect("a value is defined before it is used");
                *value = self.function.add_const(constant);
            }
        }
        values
    }
}
