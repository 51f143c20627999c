//! The types of a case, and how they relate. They say more than WebAssembly's do, so that its code can be safe.

use std::fmt;
use std::ops::{Index, Range};

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

use crate::ir::Type;
use crate::testing::fuzz::sexp::spaced;

/// A type's number. It displays as its name, which is the same in every module.
///
/// Two types may by chance be the same to WebAssembly, so no code counts on a cast to fail.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TypeId(u32);
entity_impl!(TypeId, "$type");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Heap {
    Any,
    Eq,
    I31,
    Struct,
    Array,
    None,
    Func,
    Extern,
    Exn,
    Defined(TypeId),
}

/// Whether a reference can be null, from the strictest to the loosest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Null {
    /// Its type does not allow it.
    Excluded,
    /// Its type allows it, but the generator sees to it that it is not.
    Avoided,
    Possible,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ValueType {
    Number(Type),
    Ref(Heap, Null),
}

pub const I32: ValueType = ValueType::Number(Type::I32);
pub const ANYREF: ValueType = ValueType::Ref(Heap::Any, Null::Possible);

/// The type of a variable, a global, a table, a parameter or a result. It may be declared wider than what it
/// holds, so that it is read through a cast.
#[derive(Clone, Copy)]
pub struct Slot {
    pub holds: ValueType,
    pub declared: ValueType,
}

impl From<ValueType> for Slot {
    fn from(ty: ValueType) -> Slot {
        Slot { holds: ty, declared: ty }
    }
}

/// Which values a field gets. The optimizer should find those that are constant, and only those.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Habit {
    Varies,
    /// Nearly always the same.
    Constant,
    /// Nearly always the same within each subtype, as a class's table of methods is.
    ConstantPerType,
}

/// A field of a struct, or the elements of an array.
#[derive(Clone, Copy)]
pub struct Field {
    pub ty: ValueType,
    /// The bits that are stored of an `i32`, if not all.
    pub packed_bits: Option<u32>,
    pub is_mutable: bool,
    pub habit: Habit,
    /// The topmost type that has it.
    pub origin: TypeId,
}

#[derive(Clone, Default)]
pub struct Signature {
    pub params: Vec<Slot>,
    pub results: Vec<Slot>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Struct,
    Array,
    Func,
}

/// A field that is not null refers only to functions or to earlier types, so every type has a finite value.
#[derive(Clone)]
pub struct Definition {
    pub kind: Kind,
    pub parent: Option<TypeId>,
    pub is_final: bool,
    /// An array has one, and a function none.
    pub fields: Vec<Field>,
    pub signature: Signature,
    /// No array of this type is made shorter.
    pub least_len: u32,
}

#[derive(Default)]
pub struct Types {
    pub definitions: PrimaryMap<TypeId, Definition>,
    /// The numbers of the types in each recursion group.
    pub groups: Vec<Range<usize>>,
}

impl Index<TypeId> for Types {
    type Output = Definition;

    fn index(&self, id: TypeId) -> &Definition {
        &self.definitions[id]
    }
}

impl Types {
    pub fn of_kind(&self, kind: Kind) -> Vec<TypeId> {
        self.definitions.keys().filter(|&id| self[id].kind == kind).collect()
    }

    /// Each field of each type of this kind, as the type and a position in it.
    pub fn fields(&self, kind: Kind, suits: impl Fn(&Field) -> bool) -> Vec<(TypeId, usize)> {
        let mut found = vec![];
        for id in self.of_kind(kind) {
            for (position, field) in self[id].fields.iter().enumerate() {
                if suits(field) {
                    found.push((id, position));
                }
            }
        }
        found
    }

    /// A field's name, which is the same in each type that has it.
    pub fn field_name(&self, id: TypeId, position: usize) -> String {
        format!("$field{}_{position}", self[id].fields[position].origin.index())
    }

    /// `heap` and then all that are above it, the nearest first. Nothing is listed above [`Heap::None`].
    pub fn ancestors(&self, mut heap: Heap) -> Vec<Heap> {
        let mut ancestors = vec![];
        loop {
            ancestors.push(heap);
            heap = match heap {
                Heap::Defined(id) => match (self[id].parent, self[id].kind) {
                    (Some(parent), _) => Heap::Defined(parent),
                    (None, Kind::Struct) => Heap::Struct,
                    (None, Kind::Array) => Heap::Array,
                    (None, Kind::Func) => Heap::Func,
                },
                Heap::I31 | Heap::Struct | Heap::Array => Heap::Eq,
                Heap::Eq => Heap::Any,
                Heap::Any | Heap::None | Heap::Func | Heap::Extern | Heap::Exn => return ancestors,
            };
        }
    }

    /// The defined types that are `heap` or below it.
    pub fn defined_below(&self, heap: Heap) -> Vec<TypeId> {
        self.definitions.keys().filter(|&id| self.is_below(Heap::Defined(id), heap)).collect()
    }

    pub fn top(&self, heap: Heap) -> Heap {
        match heap {
            Heap::None => Heap::Any,
            _ => self.ancestors(heap).pop().expect("a heap type is its own ancestor"),
        }
    }

    pub fn is_below(&self, heap: Heap, other: Heap) -> bool {
        match heap {
            Heap::None => self.top(other) == Heap::Any,
            _ => self.ancestors(heap).contains(&other),
        }
    }

    /// Whether each value of type `own` is one of `wanted`, although it may take a cast to show it.
    pub fn fits(&self, own: ValueType, wanted: ValueType) -> bool {
        self.is_subtype(own, wanted, |null| null == Null::Possible)
    }

    /// Whether the validator lets a value of type `own` stand for one of `wanted`.
    pub fn validates(&self, own: ValueType, wanted: ValueType) -> bool {
        self.is_subtype(own, wanted, |null| null != Null::Excluded)
    }

    fn is_subtype(&self, own: ValueType, wanted: ValueType, has_null: fn(Null) -> bool) -> bool {
        match (own, wanted) {
            (ValueType::Ref(own, own_null), ValueType::Ref(wanted, wanted_null)) => {
                self.is_below(own, wanted) && (has_null(wanted_null) || !has_null(own_null))
            }
            _ => own == wanted,
        }
    }

    /// Whether `struct.new_default` or `array.new_default` keeps the generator's promises.
    pub fn has_default(&self, id: TypeId) -> bool {
        let has_default =
            |field: &Field| matches!(field.ty, ValueType::Number(_) | ValueType::Ref(_, Null::Possible));
        self[id].fields.iter().all(has_default)
    }

    /// The fields of a module that define all the types.
    pub fn declarations(&self) -> Vec<String> {
        let mut declarations = vec![];
        for group in &self.groups {
            let members = spaced(group.clone().map(|index| self.declaration(TypeId::new(index))));
            declarations.push(if group.len() == 1 {
                members.to_string()
            } else {
                format!("(rec {members})")
            });
        }
        declarations
    }

    fn declaration(&self, id: TypeId) -> String {
        let Definition { kind, parent, is_final, fields, signature, .. } = &self[id];
        let named = |(position, field)| format!("(field {} {field})", self.field_name(id, position));
        let composite = match kind {
            Kind::Struct => format!("(struct {})", spaced(fields.iter().enumerate().map(named))),
            Kind::Array => format!("(array {})", fields[0]),
            Kind::Func => format!("(func {signature})"),
        };
        let finality = if *is_final { "final" } else { "" };
        format!("(type {id} (sub {finality} {} {composite}))", spaced(parent))
    }
}

impl fmt::Display for Heap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Heap::Any => "any",
            Heap::Eq => "eq",
            Heap::I31 => "i31",
            Heap::Struct => "struct",
            Heap::Array => "array",
            Heap::None => "none",
            Heap::Func => "func",
            Heap::Extern => "extern",
            Heap::Exn => "exn",
            Heap::Defined(id) => return id.fmt(f),
        })
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            ValueType::Number(ty) => ty.fmt(f),
            ValueType::Ref(heap, Null::Excluded) => write!(f, "(ref {heap})"),
            ValueType::Ref(heap, _) => write!(f, "(ref null {heap})"),
        }
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.declared.fmt(f)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let storage = match self.packed_bits {
            Some(bits) => format!("i{bits}"),
            None => self.ty.to_string(),
        };
        if self.is_mutable { write!(f, "(mut {storage})") } else { f.write_str(&storage) }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "(param {}) (result {})", spaced(&self.params), spaced(&self.results))
    }
}
