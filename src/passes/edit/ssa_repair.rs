//! Puts variables that have several definitions into SSA form.
//!
//! Each join at which a variable is live gets a parameter, and `tidy` removes those that prove redundant.
//! The cost for a variable is the size of its live range.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::NewParam;
use crate::analysis::Cfg;
use crate::ir::{Block, Const, Function, Type, Value};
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
                    uses.push((value, block, list, position));
                }
            }
        }
    }
    uses.sort_by_key(|&(value, ..)| value);
    let mut variables = Variables::new(&cfg);
    for uses in uses.chunk_by(|a, b| a.0 == b.0) {
        let value = uses[0].0;
        variables.begin(function.ty(value), copies[&value].iter().copied().chain([(homes[value], value)]));
        for &(_, block, list, position) in uses {
            function[list][position] = variables.at_start(function, block);
        }
    }
    variables.finish(function);
}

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
        (self.variable, self.ty) = (self.variable + 1, ty);
        definitions
            .into_iter()
            .for_each(|(block, value)| self.at_end[block.index()] = Some((self.variable, value)));
    }

    /// The value of the present variable at the start of `block`, which must be reachable.
    pub fn at_start(&mut self, function: &mut Function, block: Block) -> Value {
        let value = self.look_up(function, block);
        while let Some(&NewParam { block, .. }) = self.params.get(self.complete) {
            let preds = self.cfg.preds(block);
            let arg =
                |pred: Block| self.known(&self.at_end, pred).unwrap_or_else(|| self.look_up(function, pred));
            let args = preds.iter().map(|pred| pred.block).map(arg).collect();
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
        side[block.index()].filter(|&(variable, _)| variable == self.variable).map(|(_, value)| value)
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
        let on_the_way = std::iter::successors(Some(start), |&later| {
            (later != block).then(|| self.cfg.preds(later)[0].block)
        });
        on_the_way.for_each(|block| self.at_start[block.index()] = Some((self.variable, value)));
        value
    }
}
