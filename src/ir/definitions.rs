//! The types that a module defines: signatures, structs and arrays, in their recursion groups.
//!
//! The table is *canonical*. A group that equals an earlier one is not added again, so two types are the same
//! exactly when their ids are. A type names only those of its own group and of earlier ones, and its supertype
//! comes before it. A store keeps one table for all its instances, and links them by it.

use std::ops::{Index, Range};

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;

use super::{Const, Heap, Narrow, Signature, Type, TypeId};
use crate::support::reachable;

/// A field of a struct, or the elements of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    /// The type of its values, which is `i32` if it is packed.
    pub ty: Type,
    /// How much of a value it keeps.
    pub bytes: u8,
    pub mutable: bool,
}

impl Field {
    /// Whether it is an `i8` or an `i16`.
    pub fn is_packed(self) -> bool {
        u32::from(self.bytes) * 8 < self.ty.bits()
    }

    /// What a read yields once `written` has been written.
    pub fn read_back(self, written: Const, signed: bool) -> Const {
        written.extended_from(self.bytes, signed)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Composite {
    Func(Signature),
    Struct(Vec<Field>),
    Array(Field),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Definition {
    pub composite: Composite,
    pub supertype: Option<TypeId>,
    pub is_final: bool,
}

impl Definition {
    /// A struct's fields, or an array's one. A signature has none.
    pub fn fields(&self) -> &[Field] {
        match &self.composite {
            Composite::Func(_) => &[],
            Composite::Struct(fields) => fields,
            Composite::Array(element) => std::slice::from_ref(element),
        }
    }

    pub fn is_array(&self) -> bool {
        matches!(self.composite, Composite::Array(_))
    }

    /// The types of its fields, or of its parameters and results.
    pub fn value_types(&self) -> Vec<Type> {
        match &self.composite {
            Composite::Func(signature) => signature.types().collect(),
            _ => self.fields().iter().map(|field| field.ty).collect(),
        }
    }

    /// The types that it names, as its supertype or in a reference.
    pub fn named(&self) -> impl Iterator<Item = TypeId> + use<> {
        self.value_types().into_iter().filter_map(Type::defined).chain(self.supertype)
    }

    /// The same definition under another numbering of the types that it names.
    pub fn renumbered(&self, number: impl Fn(TypeId) -> TypeId) -> Definition {
        let field = |field: &Field| Field { ty: field.ty.renumbered(&number), ..*field };
        let composite = match &self.composite {
            Composite::Func(signature) => Composite::Func(signature.map(|ty| ty.renumbered(&number))),
            Composite::Struct(fields) => Composite::Struct(fields.iter().map(field).collect()),
            Composite::Array(element) => Composite::Array(field(element)),
        };
        Definition { composite, supertype: self.supertype.map(&number), is_final: self.is_final }
    }
}

/// A field as the first type to declare it has it, and as all of that type's subtypes inherit it. Two accesses
/// can touch the same bytes only if they have the same one.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FieldId(u32);
entity_impl!(FieldId, "field");

#[derive(Clone, Debug)]
struct Entry {
    definition: Definition,
    group: Range<usize>,
    /// How many supertypes it has, which validation keeps under 64.
    depth: u32,
    field_ids: Vec<FieldId>,
}

#[derive(Clone, Debug, Default)]
pub struct Types {
    entries: PrimaryMap<TypeId, Entry>,
    /// The first type of each group. In a key, a group's own types are numbered from [`Types::MAX_LEN`].
    groups: FxHashMap<Vec<Definition>, TypeId>,
    field_count: usize,
}

impl Types {
    /// The most types that a table holds. It is twice what a valid module has, and leaves as many ids for keys.
    pub const MAX_LEN: usize = Narrow::MAX_TYPES / 2;

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = TypeId> + use<> {
        self.entries.keys()
    }

    /// Adds a recursion group unless the table has it, and returns the id of its first type. The `group` names its
    /// own types by the ids that they would get, from [`Types::len`] on.
    pub fn intern_group(&mut self, group: Vec<Definition>) -> TypeId {
        let first = self.entries.next_key();
        let in_key = |ty: TypeId| match ty.index().checked_sub(first.index()) {
            Some(position) => TypeId::new(Types::MAX_LEN + position),
            None => ty,
        };
        let key = group.iter().map(|definition| definition.renumbered(in_key)).collect();
        let known = *self.groups.entry(key).or_insert(first);
        if known == first {
            let range = first.index()..first.index() + group.len();
            for definition in group {
                self.push(definition, range.clone());
            }
        }
        known
    }

    fn push(&mut self, definition: Definition, group: Range<usize>) {
        let (depth, mut field_ids) = match definition.supertype {
            Some(supertype) => (self.depth(supertype) + 1, self.entries[supertype].field_ids.clone()),
            None => (0, vec![]),
        };
        while field_ids.len() < definition.fields().len() {
            field_ids.push(FieldId::new(self.field_count));
            self.field_count += 1;
        }
        self.entries.push(Entry { definition, group, depth, field_ids });
    }

    /// The id of `signature` as a final type that is alone in its group. It is added if it is new.
    pub fn intern(&mut self, signature: Signature) -> TypeId {
        self.intern_group(vec![Definition {
            composite: Composite::Func(signature),
            supertype: None,
            is_final: true,
        }])
    }

    /// Adds the types of another table, and returns the id that each of them has in this one.
    pub fn merge(&mut self, other: &Types) -> PrimaryMap<TypeId, TypeId> {
        let mut ids: PrimaryMap<TypeId, TypeId> = PrimaryMap::with_capacity(other.len());
        while ids.len() < other.len() {
            let members = other.group(ids.next_key());
            let fresh = |ty: TypeId| TypeId::new(self.len() + ty.index() - ids.len());
            let number = |ty: TypeId| ids.get(ty).copied().unwrap_or_else(|| fresh(ty));
            let group: Vec<Definition> = members.map(|member| other[member].renumbered(number)).collect();
            let len = group.len();
            let first = self.intern_group(group);
            for position in 0..len {
                ids.push(TypeId::new(first.index() + position));
            }
        }
        ids
    }

    /// The types of the recursion group that `ty` is in.
    pub fn group(&self, ty: TypeId) -> impl ExactSizeIterator<Item = TypeId> + use<> {
        self.entries[ty].group.clone().map(TypeId::new)
    }

    /// The `roots`, and the types that their identity rests on: their groups, and all that those name.
    pub fn with_all_they_rest_on(&self, roots: impl IntoIterator<Item = TypeId>) -> EntitySet<TypeId> {
        reachable(roots, |ty, successors| {
            // Every member leads to the first of its group, and that to the others.
            let first = TypeId::new(self.entries[ty].group.start);
            if ty == first {
                successors.extend(self.group(ty));
            } else {
                successors.push(first);
            }
            successors.extend(self[ty].named());
        })
    }

    /// The signature that `ty` is, where validation has made sure that it is one.
    pub fn signature(&self, ty: TypeId) -> &Signature {
        match &self[ty].composite {
            Composite::Func(signature) => signature,
            Composite::Struct(_) | Composite::Array(_) => unreachable!("{ty} is no signature"),
        }
    }

    /// The elements of an array type.
    pub fn element(&self, ty: TypeId) -> Field {
        self[ty].fields()[0]
    }

    /// The id of each of the type's [fields](Definition::fields).
    pub fn field_ids(&self, ty: TypeId) -> &[FieldId] {
        &self.entries[ty].field_ids
    }

    pub fn depth(&self, ty: TypeId) -> u32 {
        self.entries[ty].depth
    }

    /// The heap that names `ty`.
    pub fn heap(&self, ty: TypeId) -> Heap {
        match self[ty].composite {
            Composite::Func(_) => Heap::Signature(ty),
            Composite::Struct(_) | Composite::Array(_) => Heap::Aggregate(ty),
        }
    }

    /// Whether there is a struct or an array among them.
    pub fn has_aggregates(&self) -> bool {
        self.keys().any(|ty| self.heap(ty) == Heap::Aggregate(ty))
    }
}

impl Index<TypeId> for Types {
    type Output = Definition;

    fn index(&self, ty: TypeId) -> &Definition {
        &self.entries[ty].definition
    }
}
