//! The operation that an instruction performs.

use super::{
    Atomic, Avx, Const, DataId, ElemId, FuncId, Gc, GlobalId, MemoryId, Prim, Shape, TableId, TagId, Type,
    TypeId,
};

/// An operator with its immediates. Operands are in WebAssembly's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A block's parameter.
    Param,
    /// A constant, which belongs to no block. Read it with `Function::constant`.
    Const(ConstBits),
    Prim(Prim),
    /// `(if_nonzero, if_zero, condition)`
    Select,
    /// The high half of the 128-bit product of two `i64`s. The rest of wide arithmetic is decoded as
    /// plain operators.
    MulHigh {
        signed: bool,
    },
    /// Has a `Result` for each half that is used. Only the encoder makes one.
    Wide(Wide),
    ExtractLane {
        shape: Shape,
        lane: u8,
        signed: bool,
    },
    ReplaceLane {
        shape: Shape,
        lane: u8,
    },
    /// `(a, b, lanes)`, where `lanes` is a constant.
    Shuffle,
    /// Only a program that is to become machine code has one.
    Avx(Avx),
    /// A narrow load into an integer extends it; one into a vector fills the upper lanes with zeros.
    /// The other vector loads are decoded as one of these and a lane operator.
    Load(Access),
    Store(Access),
    Atomic(Atomic, Access),
    Fence,
    MemorySize(MemoryId),
    MemoryGrow(MemoryId),
    MemoryFill(MemoryId),
    MemoryCopy {
        to: MemoryId,
        from: MemoryId,
    },
    MemoryInit(MemoryId, DataId),
    DataDrop(DataId),
    GlobalGet(GlobalId),
    GlobalSet(GlobalId),
    RefFunc(FuncId),
    RefIsNull,
    /// Its operand, or a trap if that is null.
    RefAsNonNull,
    Gc(Gc),
    TableGet(TableId),
    TableSet(TableId),
    TableSize(TableId),
    TableGrow(TableId),
    TableFill(TableId),
    TableCopy {
        to: TableId,
        from: TableId,
    },
    TableInit(TableId, ElemId),
    ElemDrop(ElemId),
    /// A call with one result is that value. One with several has no type, and a `Result` for each
    /// that is used follows it directly.
    Call(FuncId),
    /// The index into the table is the last operand.
    CallIndirect(TableId, TypeId),
    /// The reference is the last operand. It is null, or of this type or a subtype.
    CallRef(TypeId),
    /// `(call)`: one of its several results.
    Result(u32),
    /// `(call)`: a suffix. The call reuses this function's frame, and its results are this function's.
    Tail,
    /// `(call, clauses...)`: a suffix of a call or a throw. It is zero if that returned, and otherwise the
    /// position, from 1, of the first [`Clause`](super::Clause) that fits what it threw. If none does, the
    /// exception goes on to the caller.
    Caught,
    /// A value of the exception that has just been caught.
    Payload(TagId, u32),
    /// A reference to the exception that has just been caught.
    Exception,
    Throw(TagId),
    ThrowRef,
    /// `(amount)`: adds an `i64` to the counter with this number. Only a training executable counts.
    Count(u32),
    /// `(value)`: notes an integer in the sample that starts at this counter.
    Sample(u32),
}

impl Op {
    pub fn is_call(self) -> bool {
        matches!(self, Op::Call(_) | Op::CallIndirect(..) | Op::CallRef(_))
    }
}

/// An operator with a 128-bit result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Wide {
    Add,
    Sub,
    MulS,
    MulU,
}

/// A scalar's bits, or a vector's place in its function's pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConstBits(pub(super) u64);

/// The immediates of a load or store. It is packed so that an [`Op`] fits two words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C, packed)]
pub struct Access {
    pub offset: u64,
    pub memory: MemoryId,
    pub bytes: u8,
    /// Whether a narrow load sign-extends. It is false for every other access.
    pub signed: bool,
}

impl Access {
    /// What a load of a `ty` yields from memory that starts with the little-endian `bits`.
    pub fn extend(self, bits: u128, ty: Type) -> Const {
        Const::new(ty, bits).extended_from(self.bytes, self.signed)
    }
}

const _: () = assert!(size_of::<Op>() == 16);
