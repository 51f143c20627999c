//! How much there is of a program.

use crate::analysis::CallGraph;
use crate::ir::{Function, Op, Program};

#[derive(Clone, Copy, Default)]
pub struct Size {
    pub functions: usize,
    pub instructions: usize,
    pub loads: usize,
    pub stores: usize,
}

impl Size {
    pub fn of_all(program: &Program) -> Size {
        Size::of(program.functions().map(|(_, function)| function))
    }

    /// Without the functions that can never be called.
    pub fn of_reachable(program: &Program) -> Size {
        let reachable = CallGraph::new(program).reachable();
        let functions = program.functions().filter(|&(id, _)| reachable.contains(id.into()));
        Size::of(functions.map(|(_, function)| function))
    }

    fn of<'a>(functions: impl Iterator<Item = &'a Function>) -> Size {
        let mut size = Size::default();
        for function in functions {
            size.functions += 1;
            size.instructions += function.size();
            for op in function.ops() {
                size.loads += usize::from(matches!(op, Op::Load(_)));
                size.stores += usize::from(matches!(op, Op::Store(_)));
            }
        }
        size
    }

    /// Each number, with its noun.
    pub fn parts(self) -> [(usize, &'static str); 4] {
        [
            (self.functions, "function"),
            (self.instructions, "instruction"),
            (self.loads, "load"),
            (self.stores, "store"),
        ]
    }
}
