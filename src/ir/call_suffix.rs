//! Call suffixes: the instructions that say that a call catches exceptions, or is a tail call.
//!
//! A suffix takes its call as an operand and directly follows it and its results. So the call is still an
//! ordinary one to every analysis, and control flow is still ordinary branches. A pass need only leave a
//! marked call in place, and know that control reaches an [`Op::Caught`] even if the callee never returns.

use cranelift_entity::EntityRef;

use super::{Block, Const, Edge, Exit, Function, Module, Op, Substitution, TagId, Type, Value};

/// One way of catching an exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Clause {
    /// None catches everything.
    pub tag: Option<TagId>,
    /// Whether the handler may ask for the [`Op::Exception`].
    pub keeps_exception: bool,
}

impl Clause {
    /// Catches everything, so as to throw it again.
    pub const CLEANUP: Clause = Clause { tag: None, keeps_exception: true };

    /// The clause as an operand of [`Op::Caught`].
    pub fn to_const(self) -> Const {
        let tag = match self.tag {
            Some(tag) => tag.index() as i64,
            None => -1,
        };
        Const::int(Type::I32, tag << 1 | i64::from(self.keeps_exception))
    }

    /// What it adds to a call that lists it: one for itself, and one for each value that it delivers.
    pub fn cost(self, module: &Module) -> usize {
        1 + self.tag.map_or(0, |tag| module.payload(tag).len()) + usize::from(self.keeps_exception)
    }

    fn from_int(int: i64) -> Clause {
        Clause { tag: usize::try_from(int >> 1).ok().map(TagId::new), keeps_exception: int & 1 != 0 }
    }
}

/// Where control goes after a call or a throw that has handlers.
pub struct Outcomes {
    pub returned: Edge,
    pub clauses: Vec<Clause>,
    /// The edge for each clause.
    pub caught: Vec<Edge>,
}

impl Op {
    pub fn is_call_suffix(self) -> bool {
        matches!(self, Op::Caught | Op::Tail)
    }

    /// Whether it raises an exception itself, rather than through a callee.
    pub fn is_throw(self) -> bool {
        matches!(self, Op::Throw(_) | Op::ThrowRef)
    }

    pub fn may_throw(self) -> bool {
        self.is_call() || self.is_throw()
    }
}

impl Function {
    /// The suffix of a call or a throw in a compact function, if it has one.
    pub fn suffix(&self, call: Value) -> Option<Op> {
        for later in (call.index() + 1..self.value_count()).map(Value::new) {
            match self.op(later) {
                op if op.is_call_suffix() => return Some(op),
                Op::Const(_) | Op::Result(_) => {}
                _ => break,
            }
        }
        None
    }

    /// The clauses of an [`Op::Caught`], in order.
    pub fn clauses(&self, caught: Value) -> impl Iterator<Item = Clause> {
        self.args(caught)[1..]
            .iter()
            .map(|&arg| Clause::from_int(self.int(arg).expect("a clause is a constant")))
    }

    /// The block's last instruction, if that is a suffix.
    pub fn final_suffix(&self, block: Block) -> Option<Value> {
        self.blocks[block].insts.last().copied().filter(|&inst| self.op(inst).is_call_suffix())
    }

    /// The outcomes of the call that ends `block`, if that has handlers and they decide the block's exit.
    pub fn outcomes(&self, block: Block) -> Option<Outcomes> {
        let caught = self.final_suffix(block)?;
        let cases = self.cases_of_outcomes(block, caught)?;
        let edge = |&case: &u32| self.blocks[block].edges[case as usize];
        Some(Outcomes {
            returned: edge(&cases[0]),
            clauses: self.clauses(caught).collect(),
            caught: cases[1..].iter().map(edge).collect(),
        })
    }

    pub fn has_call_suffixes(&self) -> bool {
        self.inventory().iter().any(|op| op.is_call_suffix())
    }

    pub fn has_tail_call(&self) -> bool {
        self.inventory().contains(&Op::Tail)
    }

    /// Gives the function the form that back ends need, in which each suffix ends its block. After a
    /// [`Op::Tail`] comes a return with no operands. An [`Op::Caught`] is used only by a switch, which has
    /// a case for no exception and one for each clause. Linear.
    pub fn settle_call_suffixes(&mut self) {
        let uses = self.use_counts();
        let mut substitution = Substitution::default();
        for first in self.blocks.keys() {
            let insts = std::mem::take(&mut self.blocks[first].insts);
            let mut block = first;
            for (position, &inst) in insts.iter().enumerate() {
                self.blocks[block].insts.push(inst);
                self.current_position = self.position(inst);
                match self.op(inst) {
                    Op::Tail => {
                        self.set_exit(block, Exit::Return, &[], &[]);
                        break;
                    }
                    Op::Caught => {
                        let is_alone = position + 1 == insts.len() && uses[inst.index()] == 1;
                        if is_alone && let Some(cases) = self.cases_of_outcomes(block, inst) {
                            self.blocks[block].exit = Exit::Switch(cases);
                        } else {
                            block = self.switch_to_rest(block, inst, &mut substitution);
                        }
                    }
                    _ => {}
                }
            }
        }
        self.compact(substitution);
    }

    /// The position of the edge that `block` takes for each value of `caught`, if that decides its exit.
    fn cases_of_outcomes(&self, block: Block, caught: Value) -> Option<Box<[u32]>> {
        let outcomes = self.args(caught).len();
        match &self.blocks[block].exit {
            _ if self.operands(block) != [caught] => None,
            Exit::Branch if outcomes > 1 => {
                Some((0..outcomes).map(|outcome| u32::from(outcome == 0)).collect())
            }
            Exit::Switch(cases) if cases.len() <= outcomes => {
                Some((0..outcomes).map(|outcome| cases[outcome.min(cases.len() - 1)]).collect())
            }
            _ => None,
        }
    }

    /// Ends `block` with a switch on `caught`, its last instruction. Every case leads to a new block with the
    /// old exit, which is returned.
    pub fn switch_to_rest(&mut self, block: Block, caught: Value, substitution: &mut Substitution) -> Block {
        let rest = self.add_block(&[Type::I32]);
        let [old, new] = self.blocks.get_disjoint_mut([block, rest]).expect("the block is new");
        new.take_exit_of(old);
        substitution.replace(caught, self.params(rest)[0]);

        let args = self.args(caught).to_vec();
        let fresh = self.add_inst(Op::Caught, &args, Some(Type::I32));
        self.blocks[block].insts.pop();
        self.blocks[block].insts.push(fresh);
        let edge = |outcome: usize| {
            let outcome = self.add_int(Type::I32, outcome as i64);
            self.add_edge(rest, &[outcome])
        };
        let edges: Vec<Edge> = (0..args.len()).map(edge).collect();
        self.set_exit(block, Exit::Switch((0..args.len() as u32).collect()), &[fresh], &edges);
        rest
    }
}
