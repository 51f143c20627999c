//! What a loop may not do if it is to be vectorized over a shared memory.
//!
//! WebAssembly puts no order on plain accesses between atomic ones, so those of neighboring trips may be made
//! together. The vector loop stores only what the loop would have, and the guard's bounds stay true as the memory
//! grows. But another thread may change a byte between two readings of it. So each load must stay in the loop, as
//! a `volatile` one would, and be made once. A strided access may touch a byte twice, or one that the loop does not,
//! and so is ruled out.

use cranelift_entity::EntitySet;

use super::plan::Plan;
use super::streams::{Role, Streams};
use crate::ir::Module;
use crate::passes::vectorize::Obstacle;
use crate::passes::vectorize::graph::Kind;

const READ_TWICE: Obstacle = Obstacle("a load from a shared memory would be made twice");

pub fn check(module: &Module, streams: &Streams, plan: &Plan) -> Result<(), Obstacle> {
    for stream in streams.all.values().filter(|stream| module.memories[stream.memory].shared) {
        if stream.stride == 0 {
            return Err(Obstacle("a load from a shared memory would leave the loop"));
        }
        if stream.has(Role::PreviousLoad) {
            return Err(READ_TWICE);
        }
    }
    for member in plan.strided_accesses(streams) {
        if module.memories[member.access.memory].shared {
            return Err(Obstacle("its accesses to a shared memory are not adjacent and rising"));
        }
    }
    let mut packed = EntitySet::new();
    for node in plan.graph.nodes.values() {
        if let Kind::Load(access) = node.kind
            && module.memories[access.memory].shared
        {
            for &load in &node.pack {
                if !packed.insert(load) {
                    return Err(READ_TWICE);
                }
            }
        }
    }
    Ok(())
}
