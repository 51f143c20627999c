//! Reference types. Which is a subtype of which is up to the module's [`Types`](super::Types).
//!
//! Only declarations and casts have narrow types. A value in a function has the top type of its hierarchy, so no
//! pass need keep types precise as it moves values about.

use std::fmt;

use super::{Type, TypeId};

/// What a reference can point at. There are four hierarchies:
///
/// ```text
///          any               func        extern       exn
///           |                 |            |           |
///           eq            signatures    noextern     noexn
///         / |  \              |
///     i31 struct array      nofunc
///         \ |  /
///      (aggregates)
///           |
///          none
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Heap {
    Func,
    NoFunc,
    Extern,
    NoExtern,
    Exn,
    NoExn,
    Any,
    Eq,
    I31,
    Struct,
    Array,
    None,
    /// A function of this type, or of a subtype.
    Signature(TypeId),
    /// A struct or an array of this type, or of a subtype.
    Aggregate(TypeId),
}

const ABSTRACT_HEAPS: [Heap; 12] = {
    use Heap::*;
    [Func, NoFunc, Extern, NoExtern, Exn, NoExn, Any, Eq, I31, Struct, Array, None]
};

/// The heaps that can stand for each other lie between a top and a bottom.
#[derive(Clone, Copy)]
struct Hierarchy {
    /// The nullable reference to `top`.
    top_type: Type,
    top: Heap,
    /// The heap that holds nothing.
    bottom: Heap,
}

const FUNCTIONS: Hierarchy = Hierarchy { top_type: Type::FuncRef, top: Heap::Func, bottom: Heap::NoFunc };
const EXTERNS: Hierarchy = Hierarchy { top_type: Type::ExternRef, top: Heap::Extern, bottom: Heap::NoExtern };
const EXCEPTIONS: Hierarchy = Hierarchy { top_type: Type::ExnRef, top: Heap::Exn, bottom: Heap::NoExn };
const INTERNALS: Hierarchy = Hierarchy { top_type: Type::AnyRef, top: Heap::Any, bottom: Heap::None };
const HIERARCHIES: [Hierarchy; 4] = [FUNCTIONS, EXTERNS, EXCEPTIONS, INTERNALS];

impl Heap {
    fn hierarchy(self) -> Hierarchy {
        match self {
            Heap::Func | Heap::NoFunc | Heap::Signature(_) => FUNCTIONS,
            Heap::Extern | Heap::NoExtern => EXTERNS,
            Heap::Exn | Heap::NoExn => EXCEPTIONS,
            Heap::Any | Heap::Eq | Heap::I31 | Heap::Struct | Heap::Array | Heap::None => INTERNALS,
            Heap::Aggregate(_) => INTERNALS,
        }
    }

    /// The greatest heap of this one's hierarchy.
    pub fn top(self) -> Heap {
        self.hierarchy().top
    }

    /// The empty heap of this one's hierarchy.
    pub fn bottom(self) -> Heap {
        self.hierarchy().bottom
    }

    pub fn is_empty(self) -> bool {
        self == self.bottom()
    }

    /// The type that it names, unless it is abstract.
    pub fn defined(self) -> Option<TypeId> {
        match self {
            Heap::Signature(ty) | Heap::Aggregate(ty) => Some(ty),
            _ => None,
        }
    }

    pub fn or_null(self) -> Reference {
        Reference { heap: self, nullable: true }
    }

    pub fn non_null(self) -> Reference {
        Reference { heap: self, nullable: false }
    }

    /// Numbers all heaps: the abstract ones, and then two for each type.
    fn number(self) -> u32 {
        let first_defined = ABSTRACT_HEAPS.len() as u32;
        match self {
            Heap::Signature(ty) => first_defined + 2 * ty.as_u32(),
            Heap::Aggregate(ty) => first_defined + 2 * ty.as_u32() + 1,
            _ => ABSTRACT_HEAPS.iter().take_while(|&&heap| heap != self).count() as u32,
        }
    }

    fn from_number(number: u32) -> Heap {
        let Some(defined) = number.checked_sub(ABSTRACT_HEAPS.len() as u32) else {
            return ABSTRACT_HEAPS[number as usize];
        };
        let ty = TypeId::from_u32(defined / 2);
        if defined % 2 == 0 { Heap::Signature(ty) } else { Heap::Aggregate(ty) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    pub heap: Heap,
    pub nullable: bool,
}

/// A reference type below the top of its hierarchy. It is packed, since every value has a [`Type`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Narrow([u8; 3]);

impl Narrow {
    /// How many types it can tell apart.
    pub const MAX_TYPES: usize = (1 << 22) - ABSTRACT_HEAPS.len();

    pub fn unpack(self) -> Reference {
        let [low, middle, high] = self.0;
        let bits = u32::from_le_bytes([low, middle, high, 0]);
        Reference { heap: Heap::from_number(bits >> 1), nullable: bits & 1 != 0 }
    }
}

impl From<Reference> for Type {
    fn from(Reference { heap, nullable }: Reference) -> Type {
        let Hierarchy { top_type, top, .. } = heap.hierarchy();
        let [bytes @ .., _] = (heap.number() << 1 | u32::from(nullable)).to_le_bytes();
        if nullable && heap == top { top_type } else { Type::Narrow(Narrow(bytes)) }
    }
}

impl Type {
    pub fn as_reference(self) -> Option<Reference> {
        if let Type::Narrow(narrow) = self {
            return Some(narrow.unpack());
        }
        let hierarchy = HIERARCHIES.into_iter().find(|hierarchy| hierarchy.top_type == self)?;
        Some(hierarchy.top.or_null())
    }

    /// Its greatest supertype, which is what a value of it has in a function.
    pub fn top(self) -> Type {
        if let Type::Narrow(narrow) = self { narrow.unpack().heap.hierarchy().top_type } else { self }
    }

    pub fn excludes_null(self) -> bool {
        matches!(self, Type::Narrow(narrow) if !narrow.unpack().nullable)
    }

    /// Its least supertype that has a default value.
    pub fn with_null(self) -> Type {
        match self.as_reference() {
            Some(reference) => reference.heap.or_null().into(),
            None => self,
        }
    }

    /// The type of the module that it names, if it names one.
    pub fn defined(self) -> Option<TypeId> {
        self.as_reference()?.heap.defined()
    }

    /// Whether a value of it can point at something that the collector manages. An `externref` can.
    pub fn is_traced(self) -> bool {
        let Some(Reference { heap, .. }) = self.as_reference() else { return false };
        heap.top() != Heap::Func && heap != Heap::I31 && !heap.is_empty()
    }

    /// The same type under another numbering of the module's types.
    pub fn renumbered(self, number: impl FnOnce(TypeId) -> TypeId) -> Type {
        let Some(Reference { heap, nullable }) = self.as_reference() else { return self };
        let heap = match heap {
            Heap::Signature(ty) => Heap::Signature(number(ty)),
            Heap::Aggregate(ty) => Heap::Aggregate(number(ty)),
            _ => heap,
        };
        Reference { heap, nullable }.into()
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let heap = match self.heap.defined() {
            Some(ty) => ty.to_string(),
            None => format!("{:?}", self.heap).to_lowercase(),
        };
        write!(f, "(ref {}{heap})", if self.nullable { "null " } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packing_keeps_every_reference_type() {
        let types = [0, 1, Narrow::MAX_TYPES as u32 - 1].map(TypeId::from_u32);
        let defined = types.map(Heap::Signature).into_iter().chain(types.map(Heap::Aggregate));
        for heap in defined.chain(ABSTRACT_HEAPS) {
            for reference in [heap.non_null(), heap.or_null()] {
                let ty = Type::from(reference);
                assert_eq!(ty.as_reference(), Some(reference));
                assert_eq!(ty.top().as_reference(), Some(heap.top().or_null()));
            }
        }
    }
}
