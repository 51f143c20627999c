//! Which type is a subtype of which. Apart from its bottom each hierarchy is a tree, of at most 64 defined types
//! from root to leaf, so every question here is a short walk.

use super::{Heap, Reference, Type, TypeId, Types};

impl Types {
    /// `ty`, and then each of its supertypes, from the nearest on.
    pub fn lineage(&self, ty: TypeId) -> impl Iterator<Item = TypeId> {
        std::iter::successors(Some(ty), |&ty| self[ty].supertype)
    }

    /// Whether `ty` is `ancestor`, or one of its subtypes.
    pub fn extends(&self, ty: TypeId, ancestor: TypeId) -> bool {
        // A supertype comes before its subtypes.
        self.lineage(ty).find(|&next| next <= ancestor) == Some(ancestor)
    }

    /// Whether everything in the heap `inner` is in `outer`.
    pub fn is_within(&self, inner: Heap, outer: Heap) -> bool {
        inner.top() == outer.top() && self.join_heaps(inner, outer) == outer
    }

    /// Whether two heaps of one hierarchy have anything in common.
    pub fn overlap(&self, a: Heap, b: Heap) -> bool {
        !self.meet_heaps(a, b).is_empty()
    }

    pub fn is_subtype(&self, ty: Type, of: Type) -> bool {
        match (ty.as_reference(), of.as_reference()) {
            (Some(ours), Some(theirs)) => {
                self.is_within(ours.heap, theirs.heap) && ours.nullable <= theirs.nullable
            }
            _ => ty == of,
        }
    }

    /// The least type that includes two of one hierarchy.
    pub fn join(&self, a: Reference, b: Reference) -> Reference {
        Reference { heap: self.join_heaps(a.heap, b.heap), nullable: a.nullable || b.nullable }
    }

    /// The type of what two types of one hierarchy have in common.
    pub fn meet(&self, a: Reference, b: Reference) -> Reference {
        Reference { heap: self.meet_heaps(a.heap, b.heap), nullable: a.nullable && b.nullable }
    }

    fn join_heaps(&self, mut a: Heap, mut b: Heap) -> Heap {
        if a.is_empty() {
            return b;
        }
        if b.is_empty() {
            return a;
        }
        while a != b {
            if self.level(a) >= self.level(b) {
                a = self.parent(a);
            } else {
                b = self.parent(b);
            }
        }
        a
    }

    fn meet_heaps(&self, a: Heap, b: Heap) -> Heap {
        match self.join_heaps(a, b) {
            join if join == a => b,
            join if join == b => a,
            _ => a.bottom(),
        }
    }

    /// The next heap up from one that is neither a top nor a bottom.
    pub fn parent(&self, heap: Heap) -> Heap {
        match heap {
            _ if let Some(supertype) = heap.defined().and_then(|ty| self[ty].supertype) => {
                self.heap(supertype)
            }
            Heap::Signature(_) => Heap::Func,
            Heap::Aggregate(ty) if self[ty].is_array() => Heap::Array,
            Heap::Aggregate(_) => Heap::Struct,
            Heap::I31 | Heap::Struct | Heap::Array => Heap::Eq,
            Heap::Eq => Heap::Any,
            _ => unreachable!("{heap:?} has no parent"),
        }
    }

    /// A number that is greater for a heap than for its parent.
    fn level(&self, heap: Heap) -> u32 {
        match heap {
            Heap::Signature(ty) | Heap::Aggregate(ty) => 3 + self.depth(ty),
            Heap::I31 | Heap::Struct | Heap::Array => 2,
            Heap::Eq => 1,
            _ => 0,
        }
    }
}
