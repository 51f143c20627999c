//! What the edges must do for the parameters of their targets. Linear.

use cranelift_entity::EntitySet;

use crate::analysis::Pred;
use crate::encode::stack::instr::Instr;
use crate::encode::stack::spelling::Operand;
use crate::encode::stack::stackify::StackBlocks;
use crate::ir::{Block, Exit, Function, Value};

/// On `edge`, the parameter `to` takes the value of `from`.
#[derive(Clone, Copy)]
pub struct Move {
    pub edge: Pred,
    pub to: Value,
    pub from: Operand,
}

/// A value that is read from its local as control leaves `block`.
pub struct ExitRead {
    pub value: Value,
    pub block: Block,
}

#[derive(Default)]
pub struct EdgeMoves {
    /// A move for each edge and each parameter that is read from a local, in the order of the edges.
    pub moves: Vec<Move>,
    /// The sources of those, and the values that conditional edges pass on the stack.
    pub reads: Vec<ExitRead>,
}

impl EdgeMoves {
    pub fn new(function: &Function, blocks: &StackBlocks) -> EdgeMoves {
        let read = read_from_locals(function, blocks);
        let mut all = EdgeMoves::default();
        for (block, data) in function.blocks.iter() {
            for position in 0..data.edges.len() {
                all.add_edge(function, blocks, &read, Pred { block, position });
            }
        }
        all
    }

    fn add_edge(&mut self, function: &Function, blocks: &StackBlocks, read: &EntitySet<Value>, edge: Pred) {
        let target = edge.edge(function).target;
        // The code before a jump already leaves the argument for a stack parameter.
        let is_jump = function.blocks[edge.block].exit == Exit::Jump;
        for (position, (&to, &arg)) in function.params(target).iter().zip(edge.args(function)).enumerate() {
            let from = Operand::of(function, arg);
            let on_stack = blocks[target].stack_param == Some(position);
            let is_moved = !on_stack && read.contains(to);
            let is_pushed = on_stack && !is_jump;
            if is_moved {
                self.moves.push(Move { edge, to, from });
            }
            if let Operand::Value(value) = from
                && (is_moved || is_pushed)
            {
                self.reads.push(ExitRead { value, block: edge.block });
            }
        }
    }
}

/// The values that the code or an edge may read from their locals.
fn read_from_locals(function: &Function, blocks: &StackBlocks) -> EntitySet<Value> {
    let mut read = EntitySet::with_capacity(function.value_count());
    for (block, data) in function.blocks.iter() {
        for instr in &blocks[block].code {
            if let Instr::Get(value) = *instr {
                read.insert(value);
            }
        }
        for &arg in data.edges.iter().flat_map(|edge| &function[edge.args]) {
            read.insert(arg);
        }
    }
    read
}
