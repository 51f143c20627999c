//! Settling which locals exclude null, once the code has its structure.
//!
//! Validation lets such a local be read only after a write in a scope that is still open, which is less than
//! dominance gives. A local that breaks the rule comes to allow null. So do all those of one type, if that spares
//! more bytes of declarations than it costs in code.
//!
//! The earlier stages have made sure that no null reaches a use that excludes it. Where validation cannot see that,
//! because the reference comes out of a local or a scope that allows null, it gets a `ref.as_non_null`. Linear.

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use super::steps::{Kind, Scope, Scopes, Step};
use super::structure::Structured;
use crate::encode::locals::group_by_type;
use crate::encode::prepare::references::operand_types;
use crate::encode::stack::instr::{Instr, Local};
use crate::ir::{Module, Op, Position, Signature, Type};

/// The bytes that it takes to declare the locals of one more type.
const DECLARATION: usize = 3;

type LocalTypes = PrimaryMap<Local, Type>;

pub fn settle(module: &Module, signature: &Signature, structured: &mut Structured) {
    let Structured { steps, scopes, locals } = structured;
    let params = signature.params.len();
    allow_null_where_unset(steps, locals, params);
    let mut finder = Finder { module, signature, scopes, stack: vec![], open: vec![], demands: vec![] };
    finder.walk(steps, locals);
    let demands = finder.demands;
    allow_null_where_shorter(&demands, locals, params);

    let mut checks: Vec<Option<Type>> = vec![None; steps.len()];
    for Demand { source, receiver } in demands {
        let ty = source.local.map_or(source.ty, |local| locals[local]);
        if !ty.excludes_null() && receiver.is_none_or(|local| locals[local].excludes_null()) {
            checks[source.position] = ty.as_reference().map(|reference| reference.heap.non_null().into());
        }
    }
    for (step, ty) in std::mem::take(steps).into_iter().zip(checks) {
        steps.push(step);
        if ty.is_some() {
            steps.push(Step::Code(Instr::Op {
                op: Op::RefAsNonNull,
                ty,
                pops: 1,
                pushes: 1,
                position: Position::UNKNOWN,
            }));
        }
    }
    renumber(steps, locals, params);
}

fn allow_null_where_unset(steps: &[Step], locals: &mut LocalTypes, params: usize) {
    let mut is_set: EntitySet<Local> = EntitySet::new();
    is_set.extend(locals.keys().take(params));
    // The locals that have been set, and how many of them there were as each open scope began.
    let (mut log, mut marks) = (vec![], vec![]);
    for step in steps {
        match *step {
            Step::Code(Instr::Set(local) | Instr::Tee(local)) if is_set.insert(local) => log.push(local),
            Step::Code(Instr::Get(local)) if !is_set.contains(local) => {
                locals[local] = locals[local].with_null();
            }
            Step::Begin(..) | Step::TryTable(..) | Step::TryDelegate(_) => marks.push(log.len()),
            Step::Else | Step::Catch(..) | Step::End(_) | Step::EndTryTable | Step::Delegate(_) => {
                let mark = marks.pop().expect("a scope is open");
                for local in log.drain(mark..) {
                    is_set.remove(local);
                }
                if let Step::Else | Step::Catch(..) = step {
                    marks.push(mark);
                }
            }
            _ => {}
        }
    }
}

fn allow_null_where_shorter(demands: &[Demand], locals: &mut LocalTypes, params: usize) {
    // For each type that is declared, how many reads rely on it to exclude null.
    let mut reads: FxHashMap<Type, usize> = locals.values().skip(params).map(|&ty| (ty, 0)).collect();
    for Demand { source, receiver } in demands {
        if let Some(local) = source.local
            && local.index() >= params
            && receiver.is_none_or(|local| locals[local].excludes_null())
        {
            *reads.entry(locals[local]).or_default() += 1;
        }
    }
    for ty in locals.values_mut().skip(params) {
        let saving = if reads.contains_key(&ty.with_null()) { DECLARATION } else { 0 };
        if reads[ty] <= saving {
            *ty = ty.with_null();
        }
    }
}

/// Drops the locals that nothing uses, and brings those of one type together again.
fn renumber(steps: &mut [Step], locals: &mut LocalTypes, params: usize) {
    let mut accesses: SecondaryMap<Local, u32> = SecondaryMap::new();
    for step in steps.iter() {
        if let Step::Code(Instr::Get(local) | Instr::Set(local) | Instr::Tee(local)) = *step {
            accesses[local] += 1;
        }
    }
    let mut order: Vec<Local> =
        locals.keys().filter(|&local| local.index() < params || accesses[local] > 0).collect();
    group_by_type(&mut order, params, |local| (locals[local], accesses[local]));

    let old = std::mem::take(locals);
    let mut numbers = SecondaryMap::with_default(Local::new(0));
    for local in order {
        numbers[local] = locals.push(old[local]);
    }
    for step in steps {
        if let Step::Code(instr) = step {
            *instr = instr.map(|local| numbers[local]);
        }
    }
}

/// A step that leaves a reference which validation may take for nullable.
#[derive(Clone, Copy)]
struct Source {
    position: usize,
    ty: Type,
    /// The local that gives it its type, unless a scope does.
    local: Option<Local>,
}

/// A use that excludes null.
struct Demand {
    source: Source,
    /// If the use is to write a local, it excludes null only as long as that does.
    receiver: Option<Local>,
}

struct Finder<'a> {
    module: &'a Module,
    signature: &'a Signature,
    scopes: &'a Scopes,
    /// The top of the operand stack. What a handler is given and what a branch hands on have just their types,
    /// and are left out.
    stack: Vec<Option<Source>>,
    /// The result of each open scope.
    open: Vec<Option<Type>>,
    demands: Vec<Demand>,
}

impl Finder<'_> {
    fn walk(&mut self, steps: &[Step], locals: &LocalTypes) {
        for (position, step) in steps.iter().enumerate() {
            match *step {
                Step::Code(instr) => self.instr(position, instr, locals),
                Step::Begin(_, _, result) | Step::TryTable(result, _) | Step::TryDelegate(result) => {
                    self.stack.clear();
                    self.open.push(result);
                }
                Step::Else | Step::Catch(..) => {
                    let result = *self.open.last().expect("a scope is open");
                    self.leave_with(result.as_slice());
                }
                Step::End(_) | Step::EndTryTable | Step::Delegate(_) => {
                    let result = self.open.pop().expect("a scope is open");
                    self.leave_with(result.as_slice());
                    self.stack.extend(result.map(|ty| Some(Source { position, ty, local: None })));
                }
                Step::Br(scope) => self.branch(scope),
                Step::BrIf(scope) => {
                    self.stack.pop();
                    self.branch(scope);
                }
                Step::Hint(_) => {}
                _ => self.stack.clear(),
            }
        }
        self.branch(Scope::BODY);
    }

    fn instr(&mut self, position: usize, instr: Instr, locals: &LocalTypes) {
        let (pops, pushes) = instr.arity();
        let first = self.first_of_top(pops);
        match instr {
            Instr::Set(local) | Instr::Tee(local) if let Some(&Some(source)) = self.stack.last() => {
                self.demands.push(Demand { source, receiver: Some(local) });
            }
            Instr::Op { op, ty, .. } => self.demand(first, &operand_types(self.module, op, ty, pops)),
            Instr::TailCall { op, .. } => self.demand(first, &operand_types(self.module, op, None, pops)),
            _ => {}
        }
        self.stack.truncate(first);
        match instr {
            Instr::Get(local) | Instr::Tee(local) if locals[local].is_reference() => {
                self.stack.push(Some(Source { position, ty: locals[local], local: Some(local) }));
            }
            _ => self.stack.extend(std::iter::repeat_n(None, pushes)),
        }
    }

    /// The position on the stack of the lowest of its top `count` values.
    fn first_of_top(&mut self, count: usize) -> usize {
        let missing = count.saturating_sub(self.stack.len());
        self.stack.splice(..0, std::iter::repeat_n(None, missing));
        self.stack.len() - count
    }

    /// Wants these types of the stack, from its position `first` up.
    fn demand(&mut self, first: usize, wanted: &[Type]) {
        for (&source, ty) in self.stack[first..].iter().zip(wanted) {
            if let Some(source) = source
                && ty.excludes_null()
            {
                self.demands.push(Demand { source, receiver: None });
            }
        }
    }

    fn branch(&mut self, scope: Scope) {
        let (data, signature) = (&self.scopes[scope], self.signature);
        match data.kind {
            _ if scope == Scope::BODY => self.leave_with(&signature.results),
            Kind::Loop => self.leave_with(&[]),
            _ => self.leave_with(data.result.as_slice()),
        }
    }

    fn leave_with(&mut self, results: &[Type]) {
        let first = self.first_of_top(results.len());
        self.demand(first, results);
        self.stack.clear();
    }
}
