//! The one model of what an operation may do besides computing its value.
//!
//! A trap observes every earlier write, and an operation that may trap stays even if its value is unused.

use super::{Family, Function, GlobalId, MemoryId, Module, Op, TableId, Value};

/// A part of an instance's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Nothing,
    /// Its bytes and its size.
    Memory(MemoryId),
    Global(GlobalId),
    /// Its elements and its size.
    Table(TableId),
    /// Which segments have been dropped.
    Segments,
    Everything,
}

impl State {
    /// Whether the two may share something. Any two of one kind may, as two imports can be one object.
    fn may_overlap(self, other: State) -> bool {
        match (self, other) {
            (State::Nothing, _) | (_, State::Nothing) => false,
            (State::Everything, _) | (_, State::Everything) => true,
            _ => std::mem::discriminant(&self) == std::mem::discriminant(&other),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effects {
    pub reads: State,
    pub writes: State,
    pub may_trap: bool,
}

impl Effects {
    /// Whether the operation can go when its value is unused.
    pub fn is_removable(self) -> bool {
        self.writes == State::Nothing && !self.may_trap
    }

    /// Whether doing the operation again on the same operands must give the same value and do nothing.
    pub fn is_repeatable(self) -> bool {
        self.reads == State::Nothing && self.writes == State::Nothing
    }
}

impl Op {
    /// Whether nothing can tell in which order this and `other` are done.
    pub fn commutes_with(self, other: Op) -> bool {
        let sees = |a: Effects, b: Effects| {
            a.reads.may_overlap(b.writes) || a.may_trap && b.writes != State::Nothing
        };
        let (a, b) = (self.effects(), other.effects());
        let same_trap = matches!((self, other), (Op::Load(_), Op::Load(_)));
        !(sees(a, b)
            || sees(b, a)
            || a.writes.may_overlap(b.writes)
            || a.may_trap && b.may_trap && !same_trap)
    }

    #[inline(always)]
    pub fn effects(self) -> Effects {
        use State::*;
        let (reads, writes, may_trap) = match self {
            Op::Param | Op::Const(_) | Op::Select | Op::RefFunc(_) | Op::RefIsNull | Op::Result(_) => {
                (Nothing, Nothing, false)
            }
            Op::ExtractLane { .. } | Op::ReplaceLane { .. } | Op::Shuffle => (Nothing, Nothing, false),
            Op::MulHigh { .. } | Op::Wide(_) => (Nothing, Nothing, false),
            Op::RefAsNonNull => (Nothing, Nothing, true),
            Op::Prim(prim) => (Nothing, Nothing, prim.family().may_trap()),
            Op::Load(access) => (Memory(access.memory), Nothing, true),
            Op::Store(access) => (Nothing, Memory(access.memory), true),
            Op::Atomic(..) => (Everything, Everything, true),
            Op::Fence => (Everything, Everything, false),
            Op::MemorySize(memory) => (Memory(memory), Nothing, false),
            Op::MemoryGrow(memory) => (Memory(memory), Memory(memory), false),
            Op::MemoryFill(memory) => (Nothing, Memory(memory), true),
            Op::MemoryCopy { to, from } => (Memory(from), Memory(to), true),
            Op::MemoryInit(memory, _) => (Segments, Memory(memory), true),
            Op::DataDrop(_) | Op::ElemDrop(_) => (Nothing, Segments, false),
            Op::GlobalGet(global) => (Global(global), Nothing, false),
            Op::GlobalSet(global) => (Nothing, Global(global), false),
            Op::TableGet(table) => (Table(table), Nothing, true),
            Op::TableSet(table) | Op::TableFill(table) => (Nothing, Table(table), true),
            Op::TableSize(table) => (Table(table), Nothing, false),
            Op::TableGrow(table) => (Table(table), Table(table), false),
            Op::TableCopy { to, from } => (Table(from), Table(to), true),
            Op::TableInit(table, _) => (Segments, Table(table), true),
            Op::Call(_) | Op::CallIndirect(..) | Op::CallRef(_) | Op::Throw(_) | Op::ThrowRef => {
                (Everything, Everything, true)
            }
            Op::Tail | Op::Caught => (Everything, Everything, false),
            Op::Payload(..) | Op::Exception => (Everything, Nothing, false),
        };
        Effects { reads, writes, may_trap }
    }
}

impl Function {
    /// The effects of the operation of `inst`, less a trap that a constant operand rules out.
    #[inline]
    pub fn effects(&self, module: &Module, inst: Value) -> Effects {
        let (op, args) = (self.op(inst), self.args(inst));
        let safe = match op {
            Op::Prim(prim) => match prim.family() {
                Family::DivU | Family::RemU | Family::RemS => self.int(args[1]).is_some_and(|by| by != 0),
                Family::DivS => self.int(args[1]).is_some_and(|by| by != 0 && by != -1),
                _ => false,
            },
            Op::Load(access) | Op::Store(access) => self.constant(args[0]).is_some_and(|address| {
                let end =
                    address.unsigned().saturating_add(access.offset).saturating_add(access.bytes.into());
                end < u64::MAX && end <= module.memories[access.memory].initial_bytes()
            }),
            _ => false,
        };
        let effects = op.effects();
        Effects { may_trap: effects.may_trap && !safe, ..effects }
    }
}
