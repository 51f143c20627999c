//! Stack code that does not transfer control.

use std::ops::Range;

use cranelift_entity::entity_impl;

use crate::ir::{Const, Op, Position, Prim, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Local(u32);
entity_impl!(Local, "local");

/// One clause of one `try` or `try_table`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Catch(u32);
entity_impl!(Catch, "catch");

/// One WebAssembly instruction. Its variables are SSA values at first, and [`Local`]s in the end. Positions are
/// unknown unless the output is to tell them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Instr<Variable = Local> {
    Get(Variable),
    Set(Variable),
    Tee(Variable),
    Drop,
    Const(Const),
    IsZero(Type),
    Shuffle(Const),
    /// `ty` is the type of the sole result, or of what a store stores.
    Op {
        op: Op,
        ty: Option<Type>,
        pops: u32,
        pushes: u16,
        position: Position,
    },
    TailCall {
        op: Op,
        pops: u32,
        position: Position,
    },
    /// An `unreachable` whose position matters. Any other is only the end of its node.
    Trap(Position),
    /// It must stand within that legacy `catch`.
    Rethrow(Catch),
}

impl<Variable> Instr<Variable> {
    pub fn prim(prim: Prim) -> Self {
        Instr::Op {
            op: Op::Prim(prim),
            ty: Some(prim.result().ty()),
            pops: prim.args().len() as u32,
            pushes: 1,
            position: Position::UNKNOWN,
        }
    }

    pub fn position(&self) -> Position {
        match *self {
            Instr::Op { position, .. } | Instr::TailCall { position, .. } | Instr::Trap(position) => position,
            _ => Position::UNKNOWN,
        }
    }

    /// How many values it takes from the stack, and how many it leaves.
    pub fn arity(&self) -> (usize, usize) {
        match *self {
            Instr::Get(_) | Instr::Const(_) => (0, 1),
            Instr::Set(_) | Instr::Drop => (1, 0),
            Instr::Tee(_) | Instr::IsZero(_) => (1, 1),
            Instr::Shuffle(_) => (2, 1),
            Instr::Op { pops, pushes, .. } => (pops as usize, pushes.into()),
            Instr::TailCall { pops, .. } => (pops as usize, 0),
            Instr::Rethrow(_) | Instr::Trap(_) => (0, 0),
        }
    }

    /// The instruction that does the same with its two operands the other way round, if there is one.
    pub fn swapped(mut self) -> Option<Self> {
        let Instr::Op { op: Op::Prim(prim), .. } = &mut self else { return None };
        *prim = Prim::find(prim.family().swapped()?, prim.shape())?;
        Some(self)
    }

    /// Whether it may throw to a handler of this function.
    pub fn may_throw(&self) -> bool {
        match self {
            Instr::Op { op, .. } => op.may_throw(),
            Instr::Rethrow(_) => true,
            _ => false,
        }
    }

    pub fn map<New>(self, rename: impl FnOnce(Variable) -> New) -> Instr<New> {
        match self {
            Instr::Get(variable) => Instr::Get(rename(variable)),
            Instr::Set(variable) => Instr::Set(rename(variable)),
            Instr::Tee(variable) => Instr::Tee(rename(variable)),
            Instr::Drop => Instr::Drop,
            Instr::Const(constant) => Instr::Const(constant),
            Instr::IsZero(ty) => Instr::IsZero(ty),
            Instr::Shuffle(lanes) => Instr::Shuffle(lanes),
            Instr::Op { op, ty, pops, pushes, position } => Instr::Op { op, ty, pops, pushes, position },
            Instr::TailCall { op, pops, position } => Instr::TailCall { op, pops, position },
            Instr::Trap(position) => Instr::Trap(position),
            Instr::Rethrow(catch) => Instr::Rethrow(catch),
        }
    }
}

impl Instr {
    pub fn never_goes_on(self) -> bool {
        match self {
            Instr::Op { op, .. } => op.is_throw(),
            Instr::TailCall { .. } | Instr::Rethrow(_) | Instr::Trap(_) => true,
            _ => false,
        }
    }

    pub fn writes(self, local: Local) -> bool {
        self == Instr::Set(local) || self == Instr::Tee(local)
    }
}

/// The position of the instruction that pushed the value which `code` leaves on top, if it is in `code`.
pub fn producer(code: &[Instr]) -> Option<usize> {
    // How many values lie above the one in question.
    let mut above = 0;
    for (position, instr) in code.iter().enumerate().rev() {
        let (pops, pushes) = instr.arity();
        if pushes > above {
            return Some(position);
        }
        above = above - pushes + pops;
    }
    None
}

/// The shortest end of `code` that pushes one value and reads nothing from the stack below it.
pub fn last_operand(code: &[Instr]) -> Option<Range<usize>> {
    let mut missing = 1usize;
    for (position, instr) in code.iter().enumerate().rev() {
        let (pops, pushes) = instr.arity();
        missing = missing.checked_sub(pushes)? + pops;
        if missing == 0 {
            return Some(position..code.len());
        }
    }
    None
}

/// A change to code that ends by leaving a condition, after which it leaves the opposite one.
#[derive(Clone, Copy)]
pub enum Negation {
    /// Removes the `eqz` at this position.
    Remove(usize),
    /// Puts the opposite comparison at this position.
    Replace(usize, Prim),
    /// Appends an `eqz`.
    Append,
}

impl Negation {
    pub fn of(code: &[Instr]) -> Negation {
        let Some(position) = producer(code) else { return Negation::Append };
        match code[position] {
            Instr::IsZero(Type::I32) => Negation::Remove(position),
            Instr::Op { op: Op::Prim(prim), .. } if let Some(negated) = negated(prim) => {
                Negation::Replace(position, negated)
            }
            _ => Negation::Append,
        }
    }

    pub fn apply(self, code: &mut Vec<Instr>) {
        match self {
            Negation::Remove(position) => {
                code.remove(position);
            }
            Negation::Replace(position, prim) => code[position] = Instr::prim(prim),
            Negation::Append => code.push(Instr::IsZero(Type::I32)),
        }
    }
}

fn negated(comparison: Prim) -> Option<Prim> {
    Prim::find(comparison.family().negated()?, comparison.shape())
}
