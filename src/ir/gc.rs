//! The operators of garbage collection: structs, arrays, `i31`, casts and conversions.
//!
//! Some carry what is known of an operand *at their place*: that it is not null, or has a narrow type. They then
//! need less checking, or none. What is known may come from a branch or from an earlier check, so such an operator
//! is [pinned](super::Effects::is_pinned).

use std::fmt;

use super::{
    DataId, ElemId, Field, FieldId, Function, Heap, Module, ObjectId, Op, Reference, Type, TypeId, Types,
    Value,
};

/// Operands are in WebAssembly's order. `struct.new_default` and `array.new_default` are given their zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gc {
    /// An object that a constant expression has made.
    Object(ObjectId),
    StructNew(TypeId),
    StructGet(Member),
    StructSet(Member),
    ArrayNew(TypeId),
    ArrayNewFixed(TypeId),
    ArrayNewData(TypeId, DataId),
    ArrayNewElem(TypeId, ElemId),
    ArrayGet(Member),
    ArraySet(Member),
    ArrayLen {
        may_be_null: bool,
    },
    ArrayFill(TypeId),
    ArrayCopy {
        to: TypeId,
        from: TypeId,
    },
    ArrayInitData(TypeId, DataId),
    ArrayInitElem(TypeId, ElemId),
    RefI31,
    I31Get {
        signed: bool,
        may_be_null: bool,
    },
    RefEq,
    /// Whether the cast would succeed.
    Test(Cast),
    /// Its operand, or a trap. `br_on_cast` is a test, a branch, and a cast that cannot fail.
    Cast(Cast),
    AnyFromExtern,
    ExternFromAny,
}

/// A field of a struct, or an element of an array, as one instruction accesses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    pub ty: TypeId,
    /// The field's position, which is 0 for an array.
    pub index: u16,
    /// Whether a read of a packed field sign-extends. It is false for every other access.
    pub signed: bool,
    /// Whether the field can change. One that is declared mutable cannot, if nothing writes it.
    pub mutable: bool,
    /// Whether the object may be null, which is a trap.
    pub may_be_null: bool,
}

impl Member {
    pub fn new(types: &Types, ty: TypeId, index: usize, signed: bool) -> Member {
        let mutable = types[ty].fields()[index].mutable;
        Member { ty, index: index as u16, signed, mutable, may_be_null: true }
    }

    pub fn field(self, types: &Types) -> Field {
        types[self.ty].fields()[usize::from(self.index)]
    }

    pub fn field_id(self, types: &Types) -> FieldId {
        types.field_ids(self.ty)[usize::from(self.index)]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cast {
    /// A type that the operand is known to have. If the cast is sure to succeed, it is `to`.
    from: Type,
    to: Type,
}

impl Cast {
    pub fn new(types: &Types, from: Reference, to: Reference) -> Cast {
        let (from, to) = (from.into(), to.into());
        Cast { from: if types.is_subtype(from, to) { to } else { from }, to }
    }

    /// A cast of something that is known to be a `to`.
    pub fn proven(to: Reference) -> Cast {
        Cast { from: to.into(), to: to.into() }
    }

    pub fn from(self) -> Reference {
        self.from.as_reference().expect("only references are cast")
    }

    pub fn to(self) -> Reference {
        self.to.as_reference().expect("only references are cast")
    }

    pub fn may_fail(self) -> bool {
        self.from != self.to
    }
}

impl Gc {
    /// The type of the object that it makes, if it makes one.
    pub fn allocated(self) -> Option<TypeId> {
        match self {
            Gc::StructNew(ty) | Gc::ArrayNew(ty) | Gc::ArrayNewFixed(ty) => Some(ty),
            Gc::ArrayNewData(ty, _) | Gc::ArrayNewElem(ty, _) => Some(ty),
            _ => None,
        }
    }

    /// The type and the position of the field that it changes in its first operand, if it changes one.
    pub fn written(self) -> Option<(TypeId, usize)> {
        match self {
            Gc::StructSet(member) | Gc::ArraySet(member) => Some((member.ty, member.index.into())),
            Gc::ArrayFill(ty) | Gc::ArrayCopy { to: ty, .. } => Some((ty, 0)),
            Gc::ArrayInitData(ty, _) | Gc::ArrayInitElem(ty, _) => Some((ty, 0)),
            _ => None,
        }
    }

    /// The type and the position of the field that it reads, if it reads one.
    pub fn read(self) -> Option<(TypeId, usize)> {
        match self {
            Gc::StructGet(member) | Gc::ArrayGet(member) => Some((member.ty, member.index.into())),
            Gc::ArrayCopy { from, .. } => Some((from, 0)),
            _ => None,
        }
    }

    /// The same operator for a first operand that may be null, if it is an access that then traps.
    pub fn with_null_check(self) -> Option<Gc> {
        let checking = |member| Member { may_be_null: true, ..member };
        Some(match self {
            Gc::StructGet(member) => Gc::StructGet(checking(member)),
            Gc::StructSet(member) => Gc::StructSet(checking(member)),
            Gc::ArrayGet(member) => Gc::ArrayGet(checking(member)),
            Gc::ArraySet(member) => Gc::ArraySet(checking(member)),
            Gc::ArrayLen { .. } => Gc::ArrayLen { may_be_null: true },
            Gc::I31Get { signed, .. } => Gc::I31Get { signed, may_be_null: true },
            _ => return None,
        })
    }

    /// The same access for a first operand that is known not to be null.
    pub fn without_null_check(self) -> Gc {
        let checked = |member| Member { may_be_null: false, ..member };
        match self {
            Gc::StructGet(member) => Gc::StructGet(checked(member)),
            Gc::StructSet(member) => Gc::StructSet(checked(member)),
            Gc::ArrayGet(member) => Gc::ArrayGet(checked(member)),
            Gc::ArraySet(member) => Gc::ArraySet(checked(member)),
            Gc::ArrayLen { .. } => Gc::ArrayLen { may_be_null: false },
            Gc::I31Get { signed, .. } => Gc::I31Get { signed, may_be_null: false },
            _ => self,
        }
    }

    /// The same operator under another numbering of the module's types, which gives `types`.
    pub fn renumbered(self, types: &Types, number: impl Fn(TypeId) -> TypeId) -> Gc {
        let member = |member: Member| Member { ty: number(member.ty), ..member };
        let cast = |cast: Cast| {
            let new = Cast { from: cast.from.renumbered(&number), to: cast.to.renumbered(&number) };
            Cast::new(types, new.from(), new.to())
        };
        match self {
            Gc::StructNew(ty) => Gc::StructNew(number(ty)),
            Gc::StructGet(old) => Gc::StructGet(member(old)),
            Gc::StructSet(old) => Gc::StructSet(member(old)),
            Gc::ArrayNew(ty) => Gc::ArrayNew(number(ty)),
            Gc::ArrayNewFixed(ty) => Gc::ArrayNewFixed(number(ty)),
            Gc::ArrayNewData(ty, data) => Gc::ArrayNewData(number(ty), data),
            Gc::ArrayNewElem(ty, elem) => Gc::ArrayNewElem(number(ty), elem),
            Gc::ArrayGet(old) => Gc::ArrayGet(member(old)),
            Gc::ArraySet(old) => Gc::ArraySet(member(old)),
            Gc::ArrayFill(ty) => Gc::ArrayFill(number(ty)),
            Gc::ArrayCopy { to, from } => Gc::ArrayCopy { to: number(to), from: number(from) },
            Gc::ArrayInitData(ty, data) => Gc::ArrayInitData(number(ty), data),
            Gc::ArrayInitElem(ty, elem) => Gc::ArrayInitElem(number(ty), elem),
            Gc::Test(old) => Gc::Test(cast(old)),
            Gc::Cast(old) => Gc::Cast(cast(old)),
            Gc::Object(_) | Gc::ArrayLen { .. } | Gc::RefI31 | Gc::I31Get { .. } | Gc::RefEq => self,
            Gc::AnyFromExtern | Gc::ExternFromAny => self,
        }
    }

    /// The types that validation asks of its operands, of which it has `count`.
    pub fn operand_types(self, types: &Types, count: usize) -> Vec<Type> {
        use Type::I32;
        let object = |ty| Type::from(Heap::Aggregate(ty).or_null());
        let element = |ty| types.element(ty).ty;
        match self {
            Gc::Object(_) => vec![],
            Gc::StructNew(ty) => types[ty].value_types(),
            Gc::StructGet(member) => vec![object(member.ty)],
            Gc::StructSet(member) => vec![object(member.ty), member.field(types).ty],
            Gc::ArrayNew(ty) => vec![element(ty), I32],
            Gc::ArrayNewFixed(ty) => vec![element(ty); count],
            Gc::ArrayNewData(..) | Gc::ArrayNewElem(..) => vec![I32, I32],
            Gc::ArrayGet(member) => vec![object(member.ty), I32],
            Gc::ArraySet(member) => vec![object(member.ty), I32, element(member.ty)],
            Gc::ArrayLen { .. } => vec![Heap::Array.or_null().into()],
            Gc::ArrayFill(ty) => vec![object(ty), I32, element(ty), I32],
            Gc::ArrayCopy { to, from } => vec![object(to), I32, object(from), I32, I32],
            Gc::ArrayInitData(ty, _) | Gc::ArrayInitElem(ty, _) => vec![object(ty), I32, I32, I32],
            Gc::RefI31 => vec![I32],
            Gc::I31Get { .. } => vec![Heap::I31.or_null().into()],
            Gc::RefEq => vec![Heap::Eq.or_null().into(); 2],
            Gc::Test(cast) | Gc::Cast(cast) => vec![cast.to.top()],
            Gc::AnyFromExtern => vec![Type::ExternRef],
            Gc::ExternFromAny => vec![Type::AnyRef],
        }
    }

    /// The type that validation gives its result. That of a conversion excludes null if its operand's does.
    pub fn result_type(self, module: &Module) -> Option<Type> {
        let object = |ty| Type::from(Heap::Aggregate(ty).non_null());
        Some(match self {
            Gc::Object(id) => object(module.objects[id].ty),
            Gc::StructNew(ty) | Gc::ArrayNew(ty) | Gc::ArrayNewFixed(ty) => object(ty),
            Gc::ArrayNewData(ty, _) | Gc::ArrayNewElem(ty, _) => object(ty),
            Gc::StructGet(member) | Gc::ArrayGet(member) => member.field(&module.types).ty,
            Gc::ArrayLen { .. } | Gc::I31Get { .. } | Gc::RefEq | Gc::Test(_) => Type::I32,
            Gc::RefI31 => Heap::I31.non_null().into(),
            Gc::Cast(cast) => cast.to,
            Gc::AnyFromExtern => Type::AnyRef,
            Gc::ExternFromAny => Type::ExternRef,
            Gc::StructSet(_) | Gc::ArraySet(_) | Gc::ArrayFill(_) | Gc::ArrayCopy { .. } => return None,
            Gc::ArrayInitData(..) | Gc::ArrayInitElem(..) => return None,
        })
    }
}

impl Function {
    /// Whether `value` is a new object of type `ty`, or of a subtype. An access of another type can come of folding,
    /// but only in dead code.
    pub fn allocates(&self, module: &Module, value: Value, ty: TypeId) -> bool {
        matches!(self.op(value), Op::Gc(gc) if gc.allocated().is_some_and(|new| module.types.extends(new, ty)))
    }

    /// The length of the array `value`, if its definition shows it.
    pub fn constant_len(&self, module: &Module, value: Value) -> Option<u64> {
        match self.op(value) {
            Op::Gc(Gc::ArrayNewFixed(_)) => Some(self.args(value).len() as u64),
            Op::Gc(Gc::ArrayNew(_)) => Some(self.constant(self.args(value)[1])?.unsigned()),
            Op::Gc(Gc::Object(id)) => module.objects[id].len().map(u64::from),
            _ => None,
        }
    }

    /// The type of what `inst` yields, where its operator or the module declares it.
    pub fn declared_type(&self, module: &Module, inst: Value) -> Option<Type> {
        match self.op(inst) {
            Op::Gc(gc) => gc.result_type(module),
            Op::GlobalGet(global) => Some(module.globals[global].ty),
            Op::TableGet(table) => Some(module.tables[table].element),
            Op::Payload(tag, position) => Some(module.payload(tag)[position as usize]),
            Op::Result(position) => {
                Some(module.callee_signature(self.op(self.args(inst)[0]))?.results[position as usize])
            }
            op => module.callee_signature(op)?.sole_result(),
        }
    }
}

/// An access that needs no check for null has a `!` after its name.
impl fmt::Display for Gc {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let suffix = |signed: bool, may_be_null: bool| {
            format!("{}{}", if signed { "_s" } else { "" }, if may_be_null { "" } else { "!" })
        };
        let of = |member: Member| format!("{} {}", suffix(member.signed, member.may_be_null), member.ty);
        match *self {
            Gc::Object(id) => write!(f, "{id}"),
            Gc::StructNew(ty) => write!(f, "struct.new {ty}"),
            Gc::StructGet(member) => write!(f, "struct.get{}.{}", of(member), member.index),
            Gc::StructSet(member) => write!(f, "struct.set{}.{}", of(member), member.index),
            Gc::ArrayNew(ty) => write!(f, "array.new {ty}"),
            Gc::ArrayNewFixed(ty) => write!(f, "array.new_fixed {ty}"),
            Gc::ArrayNewData(ty, data) => write!(f, "array.new_data {ty} {data}"),
            Gc::ArrayNewElem(ty, elem) => write!(f, "array.new_elem {ty} {elem}"),
            Gc::ArrayGet(member) => write!(f, "array.get{}", of(member)),
            Gc::ArraySet(member) => write!(f, "array.set{}", of(member)),
            Gc::ArrayLen { may_be_null } => write!(f, "array.len{}", suffix(false, may_be_null)),
            Gc::ArrayFill(ty) => write!(f, "array.fill {ty}"),
            Gc::ArrayCopy { to, from } => write!(f, "array.copy {to} {from}"),
            Gc::ArrayInitData(ty, data) => write!(f, "array.init_data {ty} {data}"),
            Gc::ArrayInitElem(ty, elem) => write!(f, "array.init_elem {ty} {elem}"),
            Gc::RefI31 => f.write_str("ref.i31"),
            Gc::I31Get { signed, may_be_null } => write!(f, "i31.get{}", suffix(signed, may_be_null)),
            Gc::RefEq => f.write_str("ref.eq"),
            Gc::Test(cast) => write!(f, "ref.test {} from {}", cast.to, cast.from),
            Gc::Cast(cast) if cast.may_fail() => write!(f, "ref.cast {} from {}", cast.to, cast.from),
            Gc::Cast(cast) => write!(f, "ref.cast! {}", cast.to),
            Gc::AnyFromExtern => f.write_str("any.convert_extern"),
            Gc::ExternFromAny => f.write_str("extern.convert_any"),
        }
    }
}
