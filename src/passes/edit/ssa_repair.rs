//! Puts variables that have several definitions into SSA form.
//!
//! Each join at which a variable is live gets a parameter, and `tidy` removes those that prove redundant.
//! The cost for a variable is the size of its live range.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::NewParam;
use crate::analysis::Cfg;
use crate::ir::{Block, Const, Function, List, Type, Value};
use crate::passes::edit;

/// How many blocks, for each value of a function, its variables may be live in.
const WORK_PER_VALUE: usize = 64;

/// How many more variables a function can have for a cost that is linear in its size.
pub struct WorkBudget(usize);

impl WorkBudget {
    pub fn new(function: &Function) -> WorkBudget {
        WorkBudget(function.value_count() * WORK_PER_VALUE / function.blocks.len())
    }

    /// Whether there is room for this many variables. If so, they take it.
    pub fn try_spend(&mut self, variables: usize) -> bool {
        if variables > self.0 {
            return false;
        }
        self.0 -= variables;
        true
    }
}

/// For some values, the other blocks that define them too, and what each calls its copy.
pub type Copies = FxHashMap<Value, Vec<(Block, Value)>>;

/// Makes each use of a value that has `copies`, outside its own block, a use of whichever was set last.
pub fn repair(function: &mut Function, copies: Copies) {
    edit::clear_unreachable(function);
    let (cfg, homes) = (Cfg::new(function), function.homes());
    let mut uses = vec![];
    for (block, data) in function.blocks.iter() {
        let lists = data.insts.iter().map(|&inst| function.arg_list(inst));
        for list in lists.chain([data.operands]).chain(data.edges.iter().map(|edge| edge.args)) {
            for (position, &value) in function[list].iter().enumerate() {
                if homes[value] != block && copies.contains_key(&value) {
                    uses.push(Use { value, block, list, position });
                }
            }
        }
    }
    uses.sort_by_key(|found| found.value);
    let mut variables = Variables::new(&cfg);
    for uses in uses.chunk_by(|a, b| a.value == b.value) {
        let value = uses[0].value;
        let definitions = copies[&value].iter().copied().chain([(homes[value], value)]);
        variables.begin(function.ty(value), definitions);
        for &Use { block, list, position, .. } in uses {
            function[list][position] = variables.at_start(function, block);
        }
    }
    variables.finish(function);
}

/// An operand or an argument in `block`, which is `function[list][position]`.
struct Use {
    value: Value,
    block: Block,
    list: List,
    position: usize,
}

/// Finds the value of one variable after another at the starts of blocks, and adds parameters where needed.
pub struct Variables<'a> {
    cfg: &'a Cfg,
    /// Counts the variables.
    variable: u32,
    ty: Type,
    /// For each block, a variable and its value there.
    at_start: Vec<Option<(u32, Value)>>,
    at_end: Vec<Option<(u32, Value)>>,
    params: Vec<NewParam>,
    /// How many of `params` have their arguments.
    complete: usize,
}

impl<'a> Variables<'a> {
    pub fn new(cfg: &'a Cfg) -> Self {
        let unknown = vec![None; cfg.block_count()];
        Variables {
            cfg,
            variable: 0,
            ty: Type::I32,
            at_start: unknown.clone(),
            at_end: unknown,
            params: vec![],
            complete: 0,
        }
    }

    /// Starts on a variable, given its value at the end of each block that sets it. It starts out as zero.
    pub fn begin(&mut self, ty: Type, definitions: impl IntoIterator<Item = (Block, Value)>) {
        self.variable += 1;
        self.ty = ty;
        for (block, value) in definitions {
            self.at_end[block.index()] = Some((self.variable, value));
        }
    }

    /// The value of the present variable at the start of `block`, which must be reachable.
    pub fn at_start(&mut self, function: &mut Function, block: Block) -> Value {
        let value = self.look_up(function, block);
        while let Some(&NewParam { block, .. }) = self.params.get(self.complete) {
            let mut args = vec![];
            for pred in self.cfg.preds(block) {
                args.push(match self.known(&self.at_end, pred.block) {
                    Some(defined) => defined,
                    None => self.look_up(function, pred.block),
                });
            }
            self.params[self.complete].args = args;
            self.complete += 1;
        }
        value
    }

    /// Adds the parameters that the variables need.
    pub fn finish(mut self, function: &mut Function) {
        edit::add_params(function, self.cfg, &mut self.params);
    }

    fn known(&self, side: &[Option<(u32, Value)>], block: Block) -> Option<Value> {
        match side[block.index()] {
            Some((variable, value)) if variable == self.variable => Some(value),
            _ => None,
        }
    }

    /// Goes back to the nearest definition or join.
    fn look_up(&mut self, function: &mut Function, start: Block) -> Value {
        let mut block = start;
        let value = loop {
            match self.cfg.preds(block) {
                _ if let Some(value) = self.known(&self.at_start, block) => break value,
                [] => break function.add_const(Const::zero(self.ty)),
                [pred] if let Some(value) = self.known(&self.at_end, pred.block) => break value,
                [pred] => block = pred.block,
                _ => {
                    let param = function.add_param(self.ty);
                    self.params.push(NewParam { block, param, args: vec![] });
                    break param;
                }
            }
        };
        // Every block on the way has the same value, so that no later search walks them again.
        let mut later = start;
        loop {
            self.at_start[later.index()] = Some((self.variable, value));
            if later == block {
                return value;
            }
            later = self.cfg.preds(later)[0].block;
        }
    }
}
