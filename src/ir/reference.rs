//! Reference types, and which is a subtype of which.
//!
//! Only declarations have narrow types: signatures, globals, tables and segments. A value in a function
//! has the top type of its hierarchy, so no pass need keep types precise as it moves values about.

use std::fmt;

use super::{Type, TypeId};

/// What a reference can point at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heap {
    Func,
    Extern,
    Exn,
    NoFunc,
    NoExtern,
    NoExn,
    /// A function of this type.
    Signature(TypeId),
}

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
const HIERARCHIES: [Hierarchy; 3] = [FUNCTIONS, EXTERNS, EXCEPTIONS];

impl Heap {
    fn hierarchy(self) -> Hierarchy {
        match self {
            Heap::Func | Heap::NoFunc | Heap::Signature(_) => FUNCTIONS,
            Heap::Extern | Heap::NoExtern => EXTERNS,
            Heap::Exn | Heap::NoExn => EXCEPTIONS,
        }
    }

    /// The empty heap of this one's hierarchy.
    pub fn bottom(self) -> Heap {
        self.hierarchy().bottom
    }

    /// The least heap that includes two of one hierarchy.
    pub fn join(self, other: Heap) -> Heap {
        let Hierarchy { top, bottom, .. } = self.hierarchy();
        match (self, other) {
            _ if self == other || other == bottom => self,
            _ if self == bottom => other,
            _ => top,
        }
    }

    /// Numbers all heaps densely: the tops and bottoms, and then the signatures.
    fn number(self) -> u32 {
        match self {
            Heap::Signature(ty) => Heap::abstract_heaps().count() as u32 + ty.as_u32(),
            _ => Heap::abstract_heaps().take_while(|&heap| heap != self).count() as u32,
        }
    }

    fn from_number(number: u32) -> Heap {
        let signature = || Heap::Signature(TypeId::from_u32(number - Heap::abstract_heaps().count() as u32));
        Heap::abstract_heaps().nth(number as usize).unwrap_or_else(signature)
    }

    fn abstract_heaps() -> impl Iterator<Item = Heap> {
        HIERARCHIES.into_iter().flat_map(|hierarchy| [hierarchy.top, hierarchy.bottom])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference {
    pub heap: Heap,
    pub nullable: bool,
}

/// A reference type below the top of its hierarchy. It is packed, since every value has a [`Type`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Narrow([u8; 3]);

impl Narrow {
    /// How many types it can tell apart, which is more than a valid module has.
    pub const MAX_TYPES: usize = 1 << 22;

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
        Some(Reference { heap: hierarchy.top, nullable: true })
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
            Some(reference) => Reference { nullable: true, ..reference }.into(),
            None => self,
        }
    }

    /// The type of the functions that it refers to, if they have only one.
    pub fn signature(self) -> Option<TypeId> {
        if let Heap::Signature(ty) = self.as_reference()?.heap { Some(ty) } else { None }
    }

    /// The same type under another numbering of signatures.
    pub fn renumbered(self, number: impl FnOnce(TypeId) -> TypeId) -> Type {
        let Some(ty) = self.signature() else { return self };
        Reference { heap: Heap::Signature(number(ty)), nullable: !self.excludes_null() }.into()
    }

    pub fn is_subtype_of(self, other: Type) -> bool {
        let (Some(ours), Some(theirs)) = (self.as_reference(), other.as_reference()) else {
            return self == other;
        };
        self.top() == other.top()
            && ours.heap.join(theirs.heap) == theirs.heap
            && ours.nullable <= theirs.nullable
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let heap = match self.heap {
            Heap::Signature(ty) => ty.to_string(),
            heap => format!("{heap:?}").to_lowercase(),
        };
        write!(f, "(ref {}{heap})", if self.nullable { "null " } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packing_keeps_every_reference_type() {
        let signatures = [0, 1, Narrow::MAX_TYPES as u32 - 1].map(TypeId::from_u32).map(Heap::Signature);
        for heap in Heap::abstract_heaps().chain(signatures) {
            for reference in [false, true].map(|nullable| Reference { heap, nullable }) {
                let ty = Type::from(reference);
                assert_eq!(ty.as_reference(), Some(reference));
                assert!(ty.is_subtype_of(ty.top()));
                assert_eq!(ty.top().is_subtype_of(ty), ty == ty.top());
            }
        }
    }
}
