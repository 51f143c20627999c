//! The one model of what an operation may do besides computing its value.
//!
//! A trap observes every earlier write, and an operation that may trap stays even if its value is unused.
//!
//! Other threads may use a shared memory at any time, and a plain access to one may have been `volatile` in
//! the source, as in `while (!ready) {}`. So whatever touches a shared memory has the effects of an atomic
//! access, and happens as it was written: once, and in its order. [`Op::effects_in`] states that rule. Only the
//! two passes that widen the accesses of a loop depart from it, and each says why it may.

use super::{Family, Function, Gc, GlobalId, MemoryId, Module, Op, TableId, Value};

/// A part of an instance's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Nothing,
    /// Its bytes.
    Memory(MemoryId),
    MemorySize(MemoryId),
    /// The bytes and the size of every memory. An atomic access writes them all, since it is where the
    /// writes of other threads appear.
    AllMemories,
    Global(GlobalId),
    /// Its elements and its size.
    Table(TableId),
    /// Which segments have been dropped.
    Segments,
    /// What a training executable has counted.
    Counters,
    /// The mutable fields and elements of structs and arrays.
    Fields,
    /// What an allocation reads, so that no two yield the same object. Running out of memory is like running out of
    /// stack: it is no effect, and an optimization may bring it about or prevent it.
    Identity,
    /// What changes when frames are left other than by returning: the stack of calls, the exception in
    /// flight, and the globals that those frames would have put back.
    Unwinding,
    Everything,
}

impl State {
    /// Whether the two may share something. Any two of one kind may, as two imports can be one object.
    fn may_overlap(self, other: State) -> bool {
        match (self, other) {
            (State::Nothing, _) | (_, State::Nothing) => false,
            (State::Everything | State::Unwinding, _) | (_, State::Everything | State::Unwinding) => true,
            (State::AllMemories, part) | (part, State::AllMemories) => {
                matches!(part, State::Memory(_) | State::MemorySize(_) | State::AllMemories)
            }
            _ => std::mem::discriminant(&self) == std::mem::discriminant(&other),
        }
    }

    #[inline(always)]
    fn is_shared(self, module: &Module) -> bool {
        match self {
            State::Memory(memory) | State::MemorySize(memory) => module.memories[memory].shared,
            _ => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effects {
    pub reads: State,
    pub writes: State,
    pub may_trap: bool,
    /// It may go, or be done later, but not where it would not have been done: it relies on what an earlier
    /// branch or check has proved, or it allocates.
    pub is_pinned: bool,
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

    /// Whether the operation, or the trap that it raises, can see what `other` writes.
    fn observes(self, other: Effects) -> bool {
        self.reads.may_overlap(other.writes) || self.may_trap && other.writes != State::Nothing
    }
}

impl Op {
    /// Whether nothing can tell in which order this and `other` are done.
    pub fn commutes_with(self, other: Op, module: &Module) -> bool {
        let (a, b) = (self.effects_in(module), other.effects_in(module));
        if a.observes(b) || b.observes(a) || a.writes.may_overlap(b.writes) {
            return false;
        }
        if a.is_pinned && b.may_trap || b.is_pinned && a.may_trap {
            return false;
        }
        let trap_alike = matches!((self, other), (Op::Load(_), Op::Load(_)));
        trap_alike || !a.may_trap || !b.may_trap
    }

    /// The effects of the operation in `module`, whose memories may be shared. Whatever moves or removes an
    /// access to memory must ask this.
    #[inline(always)]
    pub fn effects_in(self, module: &Module) -> Effects {
        let effects = self.effects();
        if effects.reads.is_shared(module) || effects.writes.is_shared(module) {
            return Effects { reads: State::AllMemories, writes: State::AllMemories, ..effects };
        }
        effects
    }

    /// The effects of the operation in a program that has one thread.
    #[inline(always)]
    pub fn effects(self) -> Effects {
        use State::*;
        let (reads, writes, may_trap) = match self {
            Op::Param | Op::Const(_) | Op::Select | Op::RefFunc(_) | Op::RefIsNull | Op::Result(_) => {
                (Nothing, Nothing, false)
            }
            Op::ExtractLane { .. } | Op::ReplaceLane { .. } | Op::Shuffle => (Nothing, Nothing, false),
            Op::MulHigh { .. } | Op::Wide(_) | Op::Avx(_) => (Nothing, Nothing, false),
            Op::RefAsNonNull => (Nothing, Nothing, true),
            Op::Gc(gc) => return gc.effects(),
            Op::Prim(prim) => (Nothing, Nothing, prim.family().may_trap()),
            Op::Load(access) => (Memory(access.memory), Nothing, true),
            Op::Store(access) => (Nothing, Memory(access.memory), true),
            Op::Atomic(..) => (AllMemories, AllMemories, true),
            Op::Fence => (AllMemories, AllMemories, false),
            Op::MemorySize(memory) => (MemorySize(memory), Nothing, false),
            Op::MemoryGrow(memory) => (MemorySize(memory), MemorySize(memory), false),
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
            Op::Call(_) | Op::CallIndirect(..) | Op::CallRef(_) => (Everything, Everything, true),
            Op::Throw(_) | Op::ThrowRef => (Everything, Unwinding, true),
            Op::Tail | Op::Caught => (Unwinding, Unwinding, false),
            Op::Payload(..) | Op::Exception => (Unwinding, Nothing, false),
            Op::Count(_) | Op::Sample(_) => (Nothing, Counters, false),
        };
        Effects { reads, writes, may_trap, is_pinned: false }
    }
}

impl Gc {
    #[inline(never)]
    fn effects(self) -> Effects {
        use State::*;
        let contents = |mutable: bool| if mutable { Fields } else { Nothing };
        let (reads, writes, may_trap) = match self {
            Gc::Object(_) | Gc::RefI31 | Gc::RefEq | Gc::AnyFromExtern | Gc::ExternFromAny => {
                return Effects { reads: Nothing, writes: Nothing, may_trap: false, is_pinned: false };
            }
            Gc::StructNew(_) | Gc::ArrayNew(_) | Gc::ArrayNewFixed(_) => (Identity, Nothing, false),
            // These allocate too, but one state is enough to keep them from being repeatable.
            Gc::ArrayNewData(..) | Gc::ArrayNewElem(..) => (Segments, Nothing, true),
            Gc::StructGet(member) => (contents(member.mutable), Nothing, member.may_be_null),
            Gc::StructSet(member) => (Nothing, Fields, member.may_be_null),
            Gc::ArrayGet(member) => (contents(member.mutable), Nothing, true),
            Gc::ArraySet(_) | Gc::ArrayFill(_) => (Nothing, Fields, true),
            Gc::ArrayCopy { .. } => (Fields, Fields, true),
            Gc::ArrayInitData(..) | Gc::ArrayInitElem(..) => (Segments, Fields, true),
            Gc::ArrayLen { may_be_null } | Gc::I31Get { may_be_null, .. } => (Nothing, Nothing, may_be_null),
            Gc::Test(_) => (Nothing, Nothing, false),
            Gc::Cast(cast) => (Nothing, Nothing, cast.may_fail()),
        };
        Effects { reads, writes, may_trap, is_pinned: true }
    }
}

impl Function {
    /// The effects of the operation of `inst`, less a trap that a constant operand rules out.
    #[inline(always)]
    pub fn effects(&self, module: &Module, inst: Value) -> Effects {
        let mut effects = self.op(inst).effects_in(module);
        if effects.may_trap && self.constant_rules_out_trap(module, inst) {
            effects.may_trap = false;
        }
        effects
    }

    fn constant_rules_out_trap(&self, module: &Module, inst: Value) -> bool {
        let args = self.args(inst);
        match self.op(inst) {
            Op::Prim(prim) => match prim.family() {
                Family::DivU | Family::RemU | Family::RemS => self.int(args[1]).is_some_and(|by| by != 0),
                Family::DivS => self.int(args[1]).is_some_and(|by| by != 0 && by != -1),
                _ => false,
            },
            Op::Load(access) | Op::Store(access) => {
                let Some(address) = self.constant(args[0]) else { return false };
                let end =
                    u128::from(address.unsigned()) + u128::from(access.offset) + u128::from(access.bytes);
                end <= module.memories[access.memory].initial_bytes().into()
            }
            Op::Gc(Gc::ArrayGet(_) | Gc::ArraySet(_)) => {
                let index = self.constant(args[1]).map(|index| index.unsigned());
                index.zip(self.constant_len(module, args[0])).is_some_and(|(index, len)| index < len)
            }
            _ => false,
        }
    }
}
