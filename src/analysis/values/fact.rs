//! What is known of a value: a lattice of constants and, for references, of types.
//!
//! A fact about a reference can be lowered once for each supertype, so at most about 70 times. Any other can be
//! lowered twice.

use std::fmt;

use crate::ir::{
    Const, FuncId, Function, Gc, Heap, Init, Module, ObjectId, Op, Reference, Type, Types, Value,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Fact {
    #[default]
    Unreached,
    Const(Const),
    /// A reference that is no constant, and of which more is known than its hierarchy.
    Ref(Referent),
    Varying,
}

/// What a reference can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Referent {
    pub ty: Reference,
    /// What it is whenever it is not null.
    pub identity: Identity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Identity {
    Unknown,
    /// A struct or an array that has just this type, and not a subtype.
    ExactType,
    Object(ObjectId),
    Func(FuncId),
}

impl Fact {
    /// All that `ty` allows.
    pub fn of_type(ty: Type) -> Fact {
        match ty {
            Type::Narrow(narrow) => match Referent::of_type(narrow.unpack()).into() {
                // No value has this type. But only a check may conclude that control stops.
                Fact::Unreached => Fact::Const(Const::zero(ty.top())),
                fact => fact,
            },
            _ => Fact::Varying,
        }
    }

    /// What a place of type `ty` holds when `init` has initialized it.
    pub fn of_init(module: &Module, init: &Init, ty: Type) -> Fact {
        match *init {
            Init::Const(constant) => Fact::Const(constant),
            Init::Func(func) => Fact::Ref(Referent::of_func(module, func)),
            Init::Object(_) if ty.top() == Type::ExternRef => Fact::of_type(Heap::Extern.non_null().into()),
            Init::Object(object) => Fact::Ref(Referent::of_object(module, object)),
            Init::Computed(_) => Fact::of_type(ty),
        }
    }

    /// What the operator that defines `value` says of it, whatever the operands are.
    pub fn of_definition(module: &Module, function: &Function, value: Value) -> Fact {
        match function.op(value) {
            Op::Const(_) => Fact::Const(function.constant(value).expect("it is a constant")),
            Op::RefFunc(func) => Fact::Ref(Referent::of_func(module, func)),
            Op::Gc(Gc::Object(object)) => Fact::Ref(Referent::of_object(module, object)),
            Op::Gc(gc) if let Some(ty) = gc.allocated() => {
                Fact::Ref(Referent { ty: Heap::Aggregate(ty).non_null(), identity: Identity::ExactType })
            }
            _ => function.declared_type(module, value).map_or(Fact::Varying, Fact::of_type),
        }
    }

    /// Lowers this fact to what it has in common with `other`, and says whether it changed.
    #[inline]
    pub fn meet(&mut self, other: Fact, types: &Types) -> bool {
        if other == Fact::Unreached || *self == other || *self == Fact::Varying {
            return false;
        }
        let lowered = match (self.known_referent(), other.known_referent()) {
            _ if *self == Fact::Unreached => other,
            (Some(ours), Some(theirs)) => ours.join(theirs, types).into(),
            _ => Fact::Varying,
        };
        std::mem::replace(self, lowered) != lowered
    }

    /// This fact about a value that is sure to have the type `ty` too.
    pub fn within(self, ty: Type, types: &Types) -> Fact {
        match (self, ty) {
            (Fact::Varying, _) => Fact::of_type(ty),
            (Fact::Ref(referent), Type::Narrow(narrow)) => {
                match referent.narrowed(narrow.unpack(), types).into() {
                    Fact::Unreached => self,
                    narrowed => narrowed,
                }
            }
            _ => self,
        }
    }

    /// What a reference of type `ty` can be, given this fact about it.
    pub fn referent(self, ty: Type) -> Referent {
        self.known_referent()
            .unwrap_or_else(|| Referent::of_type(ty.as_reference().expect("it is a reference")))
    }

    fn known_referent(self) -> Option<Referent> {
        let constant = match self {
            Fact::Ref(referent) => return Some(referent),
            Fact::Const(constant) => constant,
            Fact::Unreached | Fact::Varying => return None,
        };
        let top = constant.ty().as_reference()?.heap;
        Some(Referent::of_type(match top {
            _ if constant.bits() == 0 => top.bottom().or_null(),
            Heap::Any => Heap::I31.non_null(),
            _ => top.non_null(),
        }))
    }

    /// The operator that yields the one object or function that it can be, if there is one.
    pub fn sole_reference(self) -> Option<Op> {
        match self {
            Fact::Ref(Referent { ty: Reference { nullable: false, .. }, identity }) => match identity {
                Identity::Object(object) => Some(Op::Gc(Gc::Object(object))),
                Identity::Func(func) => Some(Op::RefFunc(func)),
                Identity::Unknown | Identity::ExactType => None,
            },
            _ => None,
        }
    }
}

impl Referent {
    pub fn of_type(ty: Reference) -> Referent {
        Referent { ty, identity: Identity::Unknown }
    }

    fn of_func(module: &Module, func: FuncId) -> Referent {
        Referent { ty: Heap::Signature(module.funcs[func].ty).non_null(), identity: Identity::Func(func) }
    }

    fn of_object(module: &Module, id: ObjectId) -> Referent {
        let object = &module.objects[id];
        let identity = if object.is_nameable { Identity::Object(id) } else { Identity::ExactType };
        Referent { ty: Heap::Aggregate(object.ty).non_null(), identity }
    }

    pub fn has_exact_type(self) -> bool {
        matches!(self.identity, Identity::ExactType | Identity::Object(_))
    }

    fn join(self, other: Referent, types: &Types) -> Referent {
        let identity = if self.ty.heap.is_empty() {
            other.identity
        } else if other.ty.heap.is_empty() {
            self.identity
        } else if self.ty.heap != other.ty.heap {
            Identity::Unknown
        } else if self.identity == other.identity {
            self.identity
        } else if self.has_exact_type() && other.has_exact_type() {
            Identity::ExactType
        } else {
            Identity::Unknown
        };
        Referent { ty: types.join(self.ty, other.ty), identity }
    }

    /// What is left of it once a cast to `to` has succeeded.
    pub fn narrowed(self, to: Reference, types: &Types) -> Referent {
        let ty = types.meet(self.ty, to);
        if ty.heap == self.ty.heap {
            Referent { ty, ..self }
        } else if self.has_exact_type() {
            Referent::of_type(Reference { heap: ty.heap.bottom(), ..ty })
        } else {
            Referent::of_type(ty)
        }
    }

    /// Whether it is a `ty`, if that is known.
    pub fn is_a(self, ty: Reference, types: &Types) -> Option<bool> {
        match self.narrowed(ty, types) {
            narrowed if narrowed.ty == self.ty => Some(true),
            narrowed if Fact::from(narrowed) == Fact::Unreached => Some(false),
            _ => None,
        }
    }
}

impl From<Referent> for Fact {
    fn from(referent: Referent) -> Fact {
        let ty = Type::from(referent.ty);
        match referent.ty {
            Reference { heap, nullable: false } if heap.is_empty() => Fact::Unreached,
            Reference { heap, nullable: true } if heap.is_empty() => Fact::Const(Const::zero(ty.top())),
            _ if ty == ty.top() => Fact::Varying,
            _ => Fact::Ref(referent),
        }
    }
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Fact::Unreached => f.write_str("nothing"),
            Fact::Const(constant) => constant.fmt(f),
            Fact::Ref(Referent { identity: Identity::Object(object), .. }) => object.fmt(f),
            Fact::Ref(Referent { ty, .. }) => write!(f, "a {ty}"),
            Fact::Varying => f.write_str("anything"),
        }
    }
}
