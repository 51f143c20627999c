//! Sparse conditional constant propagation (Wegman and Zadeck) within one function.
//!
//! The solver runs the function abstractly, along only the edges that its facts allow. A value is first
//! unreached, then a constant or a reference of some type, and then varying. Only in between does it remember its
//! users, to tell them when it is lowered again. So each instruction is looked at about once.
//!
//! What lies outside the function comes from its [`Surroundings`], which may change their mind: the
//! solver can be told to revisit an instruction, and run again.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::fact::{Fact, Referent};
use super::references;
use crate::ir::{Block, Const, Edge, Exit, Family, Function, Module, Op, Type, Types, Value, fold};

/// An instruction, with the block that it is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub block: Block,
    pub inst: Value,
}

pub trait Surroundings {
    /// The value of an instruction that touches state or is the result of a call. It is unreached if
    /// control does not get past the instruction. The site is new if `first` is set.
    fn evaluate(&mut self, site: Site, args: &[Fact], first: bool) -> Fact;

    /// A value that `inst` is known to equal, and that dominates it.
    fn copy_of(&self, _inst: Value) -> Option<Value> {
        None
    }

    /// Whether this load or store is of no interest, whatever its operands turn out to be.
    fn ignores_access(&self, inst: Value) -> bool;

    fn returned(&mut self, _results: &[Fact]) {}
}

/// How far control gets in a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Unreached,
    /// It has been through this many instructions, and has not got past the next.
    Before(u32),
    /// It leaves by the edge at this position only.
    OneEdge(u32),
    AnyEdge,
}

#[derive(Clone, Copy)]
enum Task {
    /// Go on through a block from where control has got to.
    Advance(Block),
    Inst(Site),
    Exit(Block),
    /// An argument of this parameter has been lowered.
    Flow {
        arg: Value,
        param: Value,
    },
}

// The solver packs each fact into 32 bits: one of these two marks, or the position of any other.
const UNREACHED: u32 = u32::MAX;
const VARYING: u32 = u32::MAX - 1;

fn is_informative(packed_fact: u32) -> bool {
    packed_fact < VARYING
}

pub struct Solver<'a> {
    module: &'a Module,
    function: &'a Function,
    /// For each value, one of the two marks or a position in `informative`.
    facts: Vec<u32>,
    informative: Vec<Fact>,
    users: FxHashMap<Value, SmallVec<[Task; 2]>>,
    progress: Vec<Progress>,
    tasks: Vec<Task>,
}

type Facts = SmallVec<[Fact; 4]>;

impl<'a> Solver<'a> {
    pub fn new(module: &'a Module, function: &'a Function) -> Self {
        let mut progress = vec![Progress::Unreached; function.blocks.len()];
        progress[0] = Progress::Before(0);
        Solver {
            module,
            function,
            facts: vec![UNREACHED; function.value_count()],
            informative: vec![],
            users: FxHashMap::default(),
            progress,
            tasks: vec![Task::Advance(Block::ENTRY)],
        }
    }

    pub fn fact(&self, value: Value) -> Fact {
        match self.facts[value.index()] {
            VARYING => Fact::Varying,
            UNREACHED if let Some(constant) = self.function.constant(value) => Fact::Const(constant),
            UNREACHED => Fact::Unreached,
            position => self.informative[position as usize],
        }
    }

    fn is_varying(&self, value: Value) -> bool {
        self.facts[value.index()] == VARYING
    }

    /// Lowers what is known of `value`. Each of the function's parameters needs this before solving.
    #[inline]
    pub fn lower(&mut self, value: Value, fact: Fact) {
        // Nearly every value is varying from the first, and so has no users to tell.
        let packed = &mut self.facts[value.index()];
        if matches!(fact, Fact::Varying) && !is_informative(*packed) {
            *packed = VARYING;
        } else {
            self.meet(value, fact);
        }
    }

    fn meet(&mut self, value: Value, fact: Fact) {
        let mut lowered = self.fact(value);
        if !lowered.meet(fact, &self.module.types) {
            return;
        }
        let packed = &mut self.facts[value.index()];
        let was_informative = is_informative(*packed);
        if lowered == Fact::Varying {
            *packed = VARYING;
            if was_informative && let Some(users) = self.users.remove(&value) {
                self.tasks.extend(users);
            }
        } else if was_informative {
            self.informative[*packed as usize] = lowered;
            self.tasks.extend(self.users.get(&value).into_iter().flatten());
        } else {
            *packed = self.informative.len() as u32;
            self.informative.push(lowered);
        }
    }

    /// Notes that the surroundings may now evaluate `site` differently.
    pub fn revisit(&mut self, site: Site) {
        self.tasks.push(Task::Inst(site));
    }

    pub fn solve(&mut self, surroundings: &mut impl Surroundings) {
        while let Some(task) = self.tasks.pop() {
            match task {
                Task::Advance(block) => self.advance(block, surroundings),
                Task::Inst(site) => {
                    if self.inst(site, false, surroundings) {
                        self.resume_after(site, surroundings);
                    }
                }
                Task::Exit(block) => self.exit(block, false, surroundings),
                Task::Flow { arg, param } => self.lower(param, self.fact(arg)),
            }
        }
    }

    pub fn finish(self) -> Solution {
        let mut solution =
            Solution { constants: vec![], references: FxHashMap::default(), progress: self.progress };
        for (index, &packed) in self.facts.iter().enumerate().filter(|&(_, &packed)| is_informative(packed)) {
            match self.informative[packed as usize] {
                Fact::Const(constant) => solution.constants.push((Value::new(index), constant)),
                Fact::Ref(referent) => _ = solution.references.insert(Value::new(index), referent),
                Fact::Unreached | Fact::Varying => unreachable!("these have marks"),
            }
        }
        solution
    }

    /// Control now gets past `site`. If that is where it had stopped, it goes on.
    fn resume_after(&mut self, site: Site, surroundings: &mut impl Surroundings) {
        let Progress::Before(next) = self.progress[site.block.index()] else { return };
        if self.function.blocks[site.block].insts.get(next as usize) == Some(&site.inst) {
            self.progress[site.block.index()] = Progress::Before(next + 1);
            self.advance(site.block, surroundings);
        }
    }

    fn advance(&mut self, block: Block, surroundings: &mut impl Surroundings) {
        let Progress::Before(start) = self.progress[block.index()] else { return };
        for (&inst, position) in self.function.blocks[block].insts[start as usize..].iter().zip(start..) {
            if self.must_vary(inst, surroundings) {
                self.facts[inst.index()] = VARYING;
            } else if !self.inst(Site { block, inst }, true, surroundings) {
                self.progress[block.index()] = Progress::Before(position);
                return;
            }
        }
        self.exit(block, true, surroundings);
    }

    /// Whether `inst` is one of the many that need no evaluation: control gets past it, and nothing can be known of it.
    #[inline]
    fn must_vary(&self, inst: Value, surroundings: &impl Surroundings) -> bool {
        match self.function.op(inst) {
            Op::Prim(prim) => {
                let args = self.function.args(inst);
                let is_absorbing = matches!(prim.family(), Family::And | Family::Mul);
                // A constant is mostly the last operand, and only a zero decides anything by itself.
                let last = args[args.len() - 1];
                self.is_varying(args[0])
                    && (!is_absorbing
                        || self.is_varying(last)
                        || self.function.int(last).is_some_and(|int| int != 0))
            }
            Op::Load(_) | Op::Store(_) => surroundings.ignores_access(inst),
            _ => false,
        }
    }

    /// The fact about `value`. If this is the `first` look, `user` is run again when it changes.
    #[inline]
    fn read_one(&mut self, value: Value, user: Task, first: bool) -> Fact {
        if self.is_varying(value) {
            return Fact::Varying;
        }
        if first && is_informative(self.facts[value.index()]) {
            self.users.entry(value).or_default().push(user);
        }
        self.fact(value)
    }

    fn read(&mut self, values: &[Value], user: Task, first: bool) -> Facts {
        let mut facts = Facts::new();
        for &value in values {
            facts.push(self.read_one(value, user, first));
        }
        facts
    }

    /// Evaluates an instruction, and says whether control gets past it.
    fn inst(&mut self, site: Site, first: bool, surroundings: &mut impl Surroundings) -> bool {
        let (op, args) = (self.function.op(site.inst), self.function.args(site.inst));
        let mut fact = if let Some(original) = surroundings.copy_of(site.inst) {
            self.read_one(original, Task::Inst(site), first)
        } else if references::inspects_reference(op) {
            let args = self.read(args, Task::Inst(site), first);
            references::evaluate(self.module, self.function, site.inst, &args)
                .unwrap_or_else(|| surroundings.evaluate(site, &args, first))
        } else if !op.effects().is_repeatable() || matches!(op, Op::Result(_)) {
            let args = self.read(args, Task::Inst(site), first);
            surroundings.evaluate(site, &args, first)
        } else if args.iter().all(|&arg| self.is_varying(arg)) {
            Fact::Varying
        } else {
            evaluate(op, &self.read(args, Task::Inst(site), first), &self.module.types)
        };
        if self.function.result_type(site.inst).is_some_and(Type::is_reference) {
            fact = self.sharpened_by_definition(site.inst, fact);
        }
        self.lower(site.inst, fact);
        fact != Fact::Unreached
    }

    fn sharpened_by_definition(&self, reference: Value, fact: Fact) -> Fact {
        match (fact, Fact::of_definition(self.module, self.function, reference)) {
            // A constant would replace the call as the operand of its suffix.
            (Fact::Varying, Fact::Const(_)) if self.function.suffix(reference).is_some() => fact,
            (Fact::Varying, defined) => defined,
            (_, Fact::Ref(defined)) => fact.within(defined.ty.into(), &self.module.types),
            _ => fact,
        }
    }

    fn exit(&mut self, block: Block, first: bool, surroundings: &mut impl Surroundings) {
        let function = self.function;
        let data = &function.blocks[block];
        let operands = &function[data.operands];
        let mut progress = Progress::AnyEdge;
        match data.exit {
            Exit::Branch | Exit::Switch(_) => {
                if let Fact::Const(selector) = self.read_one(operands[0], Task::Exit(block), first) {
                    progress = Progress::OneEdge(data.exit.edge_taken(selector) as u32);
                }
            }
            Exit::Return => surroundings.returned(&self.read(operands, Task::Exit(block), first)),
            Exit::Jump | Exit::Unreachable => {}
        }
        let before = std::mem::replace(&mut self.progress[block.index()], progress);
        for (position, edge) in data.edges.iter().enumerate().rev() {
            if progress.takes(position) && !before.takes(position) {
                self.follow(edge);
            }
        }
    }

    /// Takes an edge for the first time.
    fn follow(&mut self, edge: &Edge) {
        let function = self.function;
        for (&param, &arg) in function.params(edge.target).iter().zip(&function[edge.args]) {
            if !self.is_varying(param) {
                let fact = self.read_one(arg, Task::Flow { arg, param }, true);
                self.lower(param, fact);
            }
        }
        if self.progress[edge.target.index()] == Progress::Unreached {
            self.progress[edge.target.index()] = Progress::Before(0);
            self.tasks.push(Task::Advance(edge.target));
        }
    }
}

impl Progress {
    /// Whether control leaves by the edge at `position`.
    pub fn takes(self, position: usize) -> bool {
        self == Progress::AnyEdge || self == Progress::OneEdge(position as u32)
    }
}

pub struct Solution {
    /// The instructions and parameters that are always one constant.
    pub constants: Vec<(Value, Const)>,
    /// The other references of which something is known.
    pub references: FxHashMap<Value, Referent>,
    /// For each block's index.
    pub progress: Vec<Progress>,
}

fn evaluate(op: Op, args: &[Fact], types: &Types) -> Fact {
    let is_zero = |arg: &Fact| matches!(arg, Fact::Const(constant) if constant.bits() == 0);
    match (op, args) {
        (Op::Select, &[a, b, Fact::Const(condition)]) => {
            if condition.bits() != 0 {
                a
            } else {
                b
            }
        }
        (Op::Select, &[mut a, b, _]) => {
            a.meet(b, types);
            a
        }
        (Op::Prim(prim), _)
            if matches!(prim.family(), Family::And | Family::Mul)
                && let Some(&zero) = args.iter().find(|arg| is_zero(arg)) =>
        {
            zero
        }
        _ => {
            let mut constants = SmallVec::<[Const; 3]>::new();
            for arg in args {
                let Fact::Const(constant) = *arg else { return Fact::Varying };
                constants.push(constant);
            }
            match fold(op, &constants) {
                Some(result) => Fact::Const(result),
                None => Fact::Varying,
            }
        }
    }
}
