//! What `stackify` knows of each value: where it is defined, how often it is used, and where it throws to.

use cranelift_entity::SecondaryMap;

use crate::encode::prepare::call_suffixes::{CallSuffixes, Unwind};
use crate::ir::{Block, Function, Value};

#[derive(Clone, Default)]
pub struct ValueState {
    /// The first block of the line that defines it. A constant has none.
    pub home: Option<Block>,
    /// An instruction's position in its line.
    pub position: usize,
    /// How many calls with handlers its line has made by the time that it is defined.
    pub caught_calls: u32,
    pub unwind: Unwind,
    pub uses: u32,
    /// The uses in its own line that are still to be written.
    pub pending: u32,
    pub written: bool,
}

/// The states before any code is written. `heads` has the first block of each block's line. Linear.
pub fn value_states(
    function: &Function,
    heads: &SecondaryMap<Block, Block>,
    suffixes: &CallSuffixes,
) -> SecondaryMap<Value, ValueState> {
    let mut values: SecondaryMap<Value, ValueState> = SecondaryMap::with_capacity(function.value_count());
    let has_handlers = suffixes.has_handlers();
    for head in function.blocks.keys().filter(|&block| heads[block] == block) {
        for &param in function.params(head) {
            values[param].home = Some(head);
        }
        let mut position = 0;
        let mut caught_calls = 0;
        for block in suffixes.line(function, head) {
            let caught_call = suffixes.caught_call(function, block);
            for &inst in &function.blocks[block].insts {
                let state = &mut values[inst];
                if Some(inst) == caught_call {
                    state.unwind = Unwind::To(function.blocks[block].edges[1].target);
                    caught_calls += 1;
                } else if has_handlers && function.op(inst).may_throw() {
                    state.unwind = Unwind::ToCaller;
                }
                state.home = Some(head);
                state.position = position;
                state.caught_calls = caught_calls;
                position += 1;
            }
            for value in function.uses_in(block) {
                values[value].uses += 1;
            }
        }
    }
    values
}
