//! The types of values, and how the canonical ABI lays them out.
//!
//! Each distinct type is kept once, with the resources of one instantiation, so equal types have equal ids.
//! Validation limits their nesting to 100, which bounds every recursion over them.

use std::ops::Index;
use std::rc::Rc;

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use wasm_encoder::ValType;

/// The most core values that are passed as parameters, and as results. Any more go through memory.
pub const MAX_FLAT_PARAMS: usize = 16;
pub const MAX_FLAT_RESULTS: usize = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeId(u32);
entity_impl!(TypeId);

/// A resource type. Each instance of a component has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ResourceId(u32);
entity_impl!(ResourceId);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Bool,
    Integer {
        bytes: u8,
        signed: bool,
    },
    Float {
        bytes: u8,
    },
    Char,
    String,
    List(TypeId),
    FixedList(TypeId, u32),
    /// A list of these, which are tuples of a key and a value.
    Map(TypeId),
    Record(Vec<(String, TypeId)>),
    Tuple(Vec<TypeId>),
    Variant(Vec<(String, Option<TypeId>)>),
    Enum(Vec<String>),
    Option(TypeId),
    Result(Option<TypeId>, Option<TypeId>),
    Flags(Vec<String>),
    Own(ResourceId),
    Borrow(ResourceId),
}

/// Parameters have no names here, since a call passes them by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FuncType {
    /// Each is a tuple.
    pub params: TypeId,
    pub results: TypeId,
}

/// A type as the canonical ABI sees it, with no names and no special cases.
#[derive(Debug)]
pub enum Shape {
    Scalar(Scalar),
    String,
    List(TypeId),
    /// A list of fixed length that is too long to be flattened. A shorter one is a record.
    Array(TypeId, u32),
    Record(Vec<Field>),
    Variant {
        discriminant_bytes: u32,
        payload_offset: u32,
        cases: Vec<Option<TypeId>>,
    },
}

/// What takes one core value.
#[derive(Clone, Copy, Debug)]
pub enum Scalar {
    Bool,
    Integer {
        signed: bool,
    },
    Float,
    Char,
    /// A variant with this many cases and no payload.
    Enum(u32),
    /// This many flags.
    Flags(u32),
    Own(ResourceId),
    Borrow(ResourceId),
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub ty: TypeId,
    pub offset: u32,
}

#[derive(Debug)]
pub struct Layout {
    pub shape: Shape,
    pub size: u32,
    pub align: u32,
    /// The core values that it is flattened to, unless they are more than [`MAX_FLAT_PARAMS`].
    pub flat: Option<Vec<ValType>>,
    pub has_borrow: bool,
    /// Whether any bytes are a value of it, with no padding, so that a copy of them passes it on.
    pub is_plain: bool,
}

#[derive(Default)]
pub struct Types {
    types: PrimaryMap<TypeId, (Type, Rc<Layout>)>,
    ids: FxHashMap<Type, TypeId>,
}

impl Index<TypeId> for Types {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.types[id].0
    }
}

impl Types {
    pub fn intern(&mut self, ty: Type) -> TypeId {
        if let Some(&id) = self.ids.get(&ty) {
            return id;
        }
        let layout = Rc::new(self.lay_out(&ty));
        let id = self.types.push((ty.clone(), layout));
        self.ids.insert(ty, id);
        id
    }

    pub fn func(&mut self, params: Vec<TypeId>, result: Option<TypeId>) -> FuncType {
        let results = Vec::from_iter(result);
        FuncType { params: self.intern(Type::Tuple(params)), results: self.intern(Type::Tuple(results)) }
    }

    pub fn layout(&self, id: TypeId) -> &Rc<Layout> {
        &self.types[id].1
    }

    /// The core values that `id` is flattened to, if they are at most `limit`.
    pub fn flat_within(&self, id: TypeId, limit: usize) -> Option<&[ValType]> {
        self.layout(id).flat.as_deref().filter(|flat| flat.len() <= limit)
    }

    fn lay_out(&self, ty: &Type) -> Layout {
        match *ty {
            Type::Bool => scalar(Scalar::Bool, 1),
            Type::Integer { bytes, signed } => scalar(Scalar::Integer { signed }, bytes.into()),
            Type::Float { bytes } => scalar(Scalar::Float, bytes.into()),
            Type::Char => scalar(Scalar::Char, 4),
            Type::Own(resource) => scalar(Scalar::Own(resource), 4),
            Type::Borrow(resource) => scalar(Scalar::Borrow(resource), 4),
            Type::Flags(ref names) => {
                scalar(Scalar::Flags(names.len() as u32), names.len().div_ceil(8).next_power_of_two() as u32)
            }
            Type::String => pointer_and_length(Shape::String, false),
            Type::List(element) | Type::Map(element) => {
                pointer_and_length(Shape::List(element), self.layout(element).has_borrow)
            }
            Type::FixedList(element, len) if len as usize <= MAX_FLAT_PARAMS => {
                self.record((0..len).map(|_| element))
            }
            Type::FixedList(element, len) => {
                let one = self.layout(element);
                Layout { shape: Shape::Array(element, len), size: one.size * len, flat: None, ..**one }
            }
            Type::Record(ref fields) => self.record(fields.iter().map(|&(_, ty)| ty)),
            Type::Tuple(ref fields) => self.record(fields.iter().copied()),
            Type::Variant(ref cases) => self.variant(cases.iter().map(|&(_, payload)| payload).collect()),
            Type::Enum(ref names) => self.variant(vec![None; names.len()]),
            Type::Option(payload) => self.variant(vec![None, Some(payload)]),
            Type::Result(ok, error) => self.variant(vec![ok, error]),
        }
    }

    /// Validation bounds the size of every type but that of a function's parameters together, which saturates.
    fn record(&self, types: impl Iterator<Item = TypeId>) -> Layout {
        let align_to = |size: u32, align| size.checked_next_multiple_of(align).unwrap_or(u32::MAX);
        let (mut fields, mut flat) = (vec![], Some(vec![]));
        let (mut end, mut align) = (0, 1);
        let (mut has_borrow, mut is_plain) = (false, true);
        for ty in types {
            let field = self.layout(ty);
            let offset = align_to(end, field.align);
            fields.push(Field { ty, offset });
            is_plain &= field.is_plain && offset == end;
            has_borrow |= field.has_borrow;
            end = offset.saturating_add(field.size);
            align = align.max(field.align);
            match (&mut flat, &field.flat) {
                (Some(flat), Some(more)) if flat.len() + more.len() <= MAX_FLAT_PARAMS => flat.extend(more),
                _ => flat = None,
            }
        }
        let size = align_to(end, align);
        Layout {
            shape: Shape::Record(fields),
            size,
            align,
            flat,
            has_borrow,
            is_plain: is_plain && size == end,
        }
    }

    fn variant(&self, cases: Vec<Option<TypeId>>) -> Layout {
        let discriminant_bytes = match cases.len() {
            ..=0x100 => 1,
            0x101..=0x1_0000 => 2,
            _ => 4,
        };
        let payloads: Vec<&Layout> = cases.iter().flatten().map(|&payload| &**self.layout(payload)).collect();
        if payloads.is_empty() {
            return scalar(Scalar::Enum(cases.len() as u32), discriminant_bytes);
        }
        let align = payloads.iter().map(|payload| payload.align).fold(discriminant_bytes, u32::max);
        let payload_size = payloads.iter().map(|payload| payload.size).fold(0, u32::max);
        Layout {
            size: (align + payload_size).next_multiple_of(align),
            align,
            flat: flatten_variant(&payloads),
            has_borrow: payloads.iter().any(|payload| payload.has_borrow),
            is_plain: false,
            shape: Shape::Variant { discriminant_bytes, payload_offset: align, cases },
        }
    }
}

fn scalar(scalar: Scalar, size: u32) -> Layout {
    let flat = match (scalar, size) {
        (Scalar::Float, 4) => ValType::F32,
        (Scalar::Float, _) => ValType::F64,
        (_, 8) => ValType::I64,
        _ => ValType::I32,
    };
    Layout {
        shape: Shape::Scalar(scalar),
        size,
        align: size,
        flat: Some(vec![flat]),
        has_borrow: matches!(scalar, Scalar::Borrow(_)),
        is_plain: matches!(scalar, Scalar::Integer { .. } | Scalar::Float),
    }
}

fn pointer_and_length(shape: Shape, has_borrow: bool) -> Layout {
    Layout { shape, size: 8, align: 4, flat: Some(vec![ValType::I32; 2]), has_borrow, is_plain: false }
}

/// The discriminant, and then values that are wide enough for those of every payload.
fn flatten_variant(payloads: &[&Layout]) -> Option<Vec<ValType>> {
    let mut flat = vec![ValType::I32];
    for payload in payloads {
        for (position, &ty) in (1..).zip(payload.flat.as_ref()?) {
            match (flat.get(position), ty) {
                (None, _) => flat.push(ty),
                (Some(&same), _) if same == ty => {}
                (Some(ValType::I32 | ValType::F32), ValType::I32 | ValType::F32) => {
                    flat[position] = ValType::I32
                }
                _ => flat[position] = ValType::I64,
            }
        }
    }
    if flat.len() <= MAX_FLAT_PARAMS { Some(flat) } else { None }
}
