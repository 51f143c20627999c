//! The table of atomic accesses.
//!
//! These stay operators of their own, and no access to any memory moves across one.

use super::{Family, Type};

/// What an atomic access does. A narrow one zero-extends what it reads and wraps its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Load,
    Store,
    /// Stores the result of this operator on the old value and the operand, and yields the old value.
    Modify(Family),
    Exchange,
    CompareExchange,
    Wait,
    Notify,
}

impl Atomic {
    /// The types of its operands after the address, and of its result.
    pub fn types(self) -> (Vec<Type>, Option<Type>) {
        let (_, action, ty) = self.row();
        match action {
            Action::Load => (vec![], Some(ty)),
            Action::Store => (vec![ty], None),
            Action::Modify(_) | Action::Exchange | Action::Notify => (vec![ty], Some(ty)),
            Action::CompareExchange => (vec![ty, ty], Some(ty)),
            Action::Wait => (vec![ty, Type::I64], Some(Type::I32)),
        }
    }

    pub fn text(self) -> &'static str {
        self.row().0
    }

    pub fn action(self) -> Action {
        self.row().1
    }
}

macro_rules! atomics {
    ($($name:ident $text:literal $action:ident $(($family:ident))? $ty:ident;)*) => {
        /// An atomic access, named as in `wasmparser` and `wasm_encoder`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Atomic { $($name),* }

        impl Atomic {
            fn row(self) -> (&'static str, Action, Type) {
                match self {
                    $(Atomic::$name => ($text, Action::$action $((Family::$family))?, Type::$ty),)*
                }
            }

            pub fn decode(operator: &wasmparser::Operator) -> Option<(Atomic, wasmparser::MemArg)> {
                match *operator {
                    $(wasmparser::Operator::$name { memarg } => Some((Atomic::$name, memarg)),)*
                    _ => None,
                }
            }

            pub fn encode(self, memarg: wasm_encoder::MemArg) -> wasm_encoder::Instruction<'static> {
                match self {
                    $(Atomic::$name => wasm_encoder::Instruction::$name(memarg),)*
                }
            }
        }
    };
}

atomics! {
    MemoryAtomicNotify "memory.atomic.notify" Notify I32;
    MemoryAtomicWait32 "memory.atomic.wait32" Wait I32;
    MemoryAtomicWait64 "memory.atomic.wait64" Wait I64;
    I32AtomicLoad "i32.atomic.load" Load I32;
    I64AtomicLoad "i64.atomic.load" Load I64;
    I32AtomicLoad8U "i32.atomic.load8_u" Load I32;
    I32AtomicLoad16U "i32.atomic.load16_u" Load I32;
    I64AtomicLoad8U "i64.atomic.load8_u" Load I64;
    I64AtomicLoad16U "i64.atomic.load16_u" Load I64;
    I64AtomicLoad32U "i64.atomic.load32_u" Load I64;
    I32AtomicStore "i32.atomic.store" Store I32;
    I64AtomicStore "i64.atomic.store" Store I64;
    I32AtomicStore8 "i32.atomic.store8" Store I32;
    I32AtomicStore16 "i32.atomic.store16" Store I32;
    I64AtomicStore8 "i64.atomic.store8" Store I64;
    I64AtomicStore16 "i64.atomic.store16" Store I64;
    I64AtomicStore32 "i64.atomic.store32" Store I64;
    I32AtomicRmwAdd "i32.atomic.rmw.add" Modify(Add) I32;
    I64AtomicRmwAdd "i64.atomic.rmw.add" Modify(Add) I64;
    I32AtomicRmw8AddU "i32.atomic.rmw8.add_u" Modify(Add) I32;
    I32AtomicRmw16AddU "i32.atomic.rmw16.add_u" Modify(Add) I32;
    I64AtomicRmw8AddU "i64.atomic.rmw8.add_u" Modify(Add) I64;
    I64AtomicRmw16AddU "i64.atomic.rmw16.add_u" Modify(Add) I64;
    I64AtomicRmw32AddU "i64.atomic.rmw32.add_u" Modify(Add) I64;
    I32AtomicRmwSub "i32.atomic.rmw.sub" Modify(Sub) I32;
    I64AtomicRmwSub "i64.atomic.rmw.sub" Modify(Sub) I64;
    I32AtomicRmw8SubU "i32.atomic.rmw8.sub_u" Modify(Sub) I32;
    I32AtomicRmw16SubU "i32.atomic.rmw16.sub_u" Modify(Sub) I32;
    I64AtomicRmw8SubU "i64.atomic.rmw8.sub_u" Modify(Sub) I64;
    I64AtomicRmw16SubU "i64.atomic.rmw16.sub_u" Modify(Sub) I64;
    I64AtomicRmw32SubU "i64.atomic.rmw32.sub_u" Modify(Sub) I64;
    I32AtomicRmwAnd "i32.atomic.rmw.and" Modify(And) I32;
    I64AtomicRmwAnd "i64.atomic.rmw.and" Modify(And) I64;
    I32AtomicRmw8AndU "i32.atomic.rmw8.and_u" Modify(And) I32;
    I32AtomicRmw16AndU "i32.atomic.rmw16.and_u" Modify(And) I32;
    I64AtomicRmw8AndU "i64.atomic.rmw8.and_u" Modify(And) I64;
    I64AtomicRmw16AndU "i64.atomic.rmw16.and_u" Modify(And) I64;
    I64AtomicRmw32AndU "i64.atomic.rmw32.and_u" Modify(And) I64;
    I32AtomicRmwOr "i32.atomic.rmw.or" Modify(Or) I32;
    I64AtomicRmwOr "i64.atomic.rmw.or" Modify(Or) I64;
    I32AtomicRmw8OrU "i32.atomic.rmw8.or_u" Modify(Or) I32;
    I32AtomicRmw16OrU "i32.atomic.rmw16.or_u" Modify(Or) I32;
    I64AtomicRmw8OrU "i64.atomic.rmw8.or_u" Modify(Or) I64;
    I64AtomicRmw16OrU "i64.atomic.rmw16.or_u" Modify(Or) I64;
    I64AtomicRmw32OrU "i64.atomic.rmw32.or_u" Modify(Or) I64;
    I32AtomicRmwXor "i32.atomic.rmw.xor" Modify(Xor) I32;
    I64AtomicRmwXor "i64.atomic.rmw.xor" Modify(Xor) I64;
    I32AtomicRmw8XorU "i32.atomic.rmw8.xor_u" Modify(Xor) I32;
    I32AtomicRmw16XorU "i32.atomic.rmw16.xor_u" Modify(Xor) I32;
    I64AtomicRmw8XorU "i64.atomic.rmw8.xor_u" Modify(Xor) I64;
    I64AtomicRmw16XorU "i64.atomic.rmw16.xor_u" Modify(Xor) I64;
    I64AtomicRmw32XorU "i64.atomic.rmw32.xor_u" Modify(Xor) I64;
    I32AtomicRmwXchg "i32.atomic.rmw.xchg" Exchange I32;
    I64AtomicRmwXchg "i64.atomic.rmw.xchg" Exchange I64;
    I32AtomicRmw8XchgU "i32.atomic.rmw8.xchg_u" Exchange I32;
    I32AtomicRmw16XchgU "i32.atomic.rmw16.xchg_u" Exchange I32;
    I64AtomicRmw8XchgU "i64.atomic.rmw8.xchg_u" Exchange I64;
    I64AtomicRmw16XchgU "i64.atomic.rmw16.xchg_u" Exchange I64;
    I64AtomicRmw32XchgU "i64.atomic.rmw32.xchg_u" Exchange I64;
    I32AtomicRmwCmpxchg "i32.atomic.rmw.cmpxchg" CompareExchange I32;
    I64AtomicRmwCmpxchg "i64.atomic.rmw.cmpxchg" CompareExchange I64;
    I32AtomicRmw8CmpxchgU "i32.atomic.rmw8.cmpxchg_u" CompareExchange I32;
    I32AtomicRmw16CmpxchgU "i32.atomic.rmw16.cmpxchg_u" CompareExchange I32;
    I64AtomicRmw8CmpxchgU "i64.atomic.rmw8.cmpxchg_u" CompareExchange I64;
    I64AtomicRmw16CmpxchgU "i64.atomic.rmw16.cmpxchg_u" CompareExchange I64;
    I64AtomicRmw32CmpxchgU "i64.atomic.rmw32.cmpxchg_u" CompareExchange I64;
}
