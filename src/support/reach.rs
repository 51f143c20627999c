//! Which nodes of a graph can be reached from some of them.

use cranelift_entity::{EntityRef, EntitySet};

/// The `roots` and every node that they lead to. `push_successors` is called once for each such node, and
/// adds the node's successors to the vector. Linear.
pub fn reachable<Node: EntityRef>(
    roots: impl IntoIterator<Item = Node>,
    mut push_successors: impl FnMut(Node, &mut Vec<Node>),
) -> EntitySet<Node> {
    let mut reached = EntitySet::new();
    let mut stack: Vec<Node> = roots.into_iter().collect();
    while let Some(node) = stack.pop() {
        if reached.insert(node) {
            push_successors(node, &mut stack);
        }
    }
    reached
}
