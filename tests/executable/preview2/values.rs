//! The canonical ABI, between JSON and the memory of the component under test.
//!
//! | Type | As JSON |
//! |---|---|
//! | a handle | its number |
//! | `list<u8>` | a string, with a character for each byte |
//! | flags | an array of names |
//! | a case with no payload, and with one | `"name"`, `{"name": payload}` |
//! | an option | `null`, or the value |

use serde_json::{Value, json};

use crate::runtime::preview2::Type;

type Cases = Vec<(&'static str, Option<Type>)>;

enum Shape {
    /// Of this many bytes.
    Integer(usize),
    List(Type),
    Fields(Vec<Type>),
    Cases(Cases),
}

fn shape(ty: &Type) -> Shape {
    match *ty {
        Type::Bool | Type::U8 | Type::Flags(_) => Shape::Integer(1),
        Type::U16 => Shape::Integer(2),
        Type::U32 | Type::Own(_) | Type::Borrow(_) => Shape::Integer(4),
        Type::U64 => Shape::Integer(8),
        Type::String => Shape::List(Type::U8),
        Type::List(element) => Shape::List(*element),
        Type::Tuple(fields) => Shape::Fields(fields.into()),
        Type::Record(fields) => Shape::Fields(fields.iter().map(|&(_, field)| field).collect()),
        Type::Variant(cases) => Shape::Cases(cases.into()),
        Type::Enum(names) => Shape::Cases(names.iter().map(|&name| (name, None)).collect()),
        Type::Option(some) => Shape::Cases(vec![("none", None), ("some", Some(*some))]),
        Type::Result { ok, error } => Shape::Cases(vec![("ok", *ok), ("err", *error)]),
    }
}

fn payloads(cases: &Cases) -> impl Iterator<Item = &Type> {
    cases.iter().filter_map(|(_, payload)| payload.as_ref())
}

pub fn flat_types(ty: &Type) -> Vec<&'static str> {
    match shape(ty) {
        Shape::Integer(size) => vec![if size == 8 { "i64" } else { "i32" }],
        Shape::List(_) => vec!["i32"; 2],
        Shape::Fields(fields) => fields.iter().flat_map(flat_types).collect(),
        // In WASI the longest payload also has the widest values.
        Shape::Cases(cases) => {
            [vec!["i32"], payloads(&cases).map(flat_types).max_by_key(Vec::len).unwrap_or_default()].concat()
        }
    }
}

pub fn is_returned_by_address(ty: &Type) -> bool {
    flat_types(ty).len() > 1
}

fn alignment(ty: &Type) -> usize {
    match shape(ty) {
        Shape::Integer(size) => size,
        Shape::List(_) => 4,
        Shape::Fields(fields) => fields.iter().map(alignment).max().unwrap(),
        Shape::Cases(cases) => payloads(&cases).map(alignment).max().unwrap_or(1),
    }
}

fn size(ty: &Type) -> usize {
    let unpadded = match shape(ty) {
        Shape::Integer(size) => size,
        Shape::List(_) => 8,
        Shape::Fields(fields) => {
            fields.iter().fold(0, |end: usize, it| end.next_multiple_of(alignment(it)) + size(it))
        }
        Shape::Cases(cases) => alignment(ty) + payloads(&cases).map(size).max().unwrap_or(0),
    };
    unpadded.next_multiple_of(alignment(ty))
}

pub struct Memory {
    pub bytes: Vec<u8>,
    /// Where the next list goes.
    pub free: usize,
}

/// One integer of a value.
pub struct Scalar {
    offset: usize,
    size: usize,
    pub bits: u64,
}

impl Memory {
    /// The integers of `value`, which lies at `offset`. With each variant padded out, they are its flat form.
    pub fn lower(&mut self, ty: &Type, value: &Value, offset: usize) -> Vec<Scalar> {
        let scalar = |offset, size, bits| Scalar { offset, size, bits };
        match shape(ty) {
            Shape::Integer(size) => vec![scalar(offset, size, bits(ty, value))],
            Shape::List(element) => {
                let elements: Vec<Value> = match value.as_str() {
                    Some(text) => text.bytes().map(Value::from).collect(),
                    None => value.as_array().unwrap().clone(),
                };
                let address = self.store_list(&element, &elements);
                vec![scalar(offset, 4, address as u64), scalar(offset + 4, 4, elements.len() as u64)]
            }
            Shape::Fields(fields) => {
                let (mut scalars, mut offset) = (vec![], offset);
                for (position, field) in fields.iter().enumerate() {
                    let value = if let Type::Record(names) = ty {
                        &value[names[position].0]
                    } else {
                        &value[position]
                    };
                    offset = offset.next_multiple_of(alignment(field));
                    scalars.extend(self.lower(field, value, offset));
                    offset += size(field);
                }
                scalars
            }
            Shape::Cases(cases) => {
                let (name, payload) = match value {
                    Value::Null => ("none", value),
                    _ if matches!(ty, Type::Option(_)) => ("some", value),
                    Value::String(name) => (&**name, value),
                    _ => value.as_object().unwrap().iter().map(|(name, it)| (&**name, it)).next().unwrap(),
                };
                let case = cases.iter().position(|&(case, _)| case == name).expect(name);
                let mut scalars = vec![scalar(offset, 1, case as u64)];
                if let (_, Some(payload_type)) = &cases[case] {
                    scalars.extend(self.lower(payload_type, payload, offset + alignment(ty)));
                }
                scalars.resize_with(flat_types(ty).len(), || scalar(0, 0, 0));
                scalars
            }
        }
    }

    fn store_list(&mut self, element: &Type, elements: &[Value]) -> usize {
        let address = self.free.next_multiple_of(8);
        self.free = address + elements.len() * size(element);
        for (position, value) in elements.iter().enumerate() {
            for Scalar { offset, size, bits } in
                self.lower(element, value, address + position * size(element))
            {
                self.bytes[offset..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
            }
        }
        address
    }

    pub fn lift(&self, ty: &Type, address: usize) -> Value {
        match shape(ty) {
            Shape::Integer(size) => match (ty, self.integer(address, size)) {
                (Type::Bool, bits) => json!(bits != 0),
                (Type::Flags(names), bits) => {
                    (0..names.len()).filter(|bit| bits >> bit & 1 != 0).map(|bit| names[bit]).collect()
                }
                (_, bits) => json!(bits),
            },
            Shape::List(element) => {
                let [start, len] = [address, address + 4].map(|at| self.integer(at, 4) as usize);
                match (ty, element) {
                    (Type::String, _) => json!(str::from_utf8(&self.bytes[start..][..len]).unwrap()),
                    (_, Type::U8) => {
                        json!(self.bytes[start..][..len].iter().map(|&it| it as char).collect::<String>())
                    }
                    _ => (0..len)
                        .map(|position| self.lift(&element, start + position * size(&element)))
                        .collect(),
                }
            }
            Shape::Fields(fields) => {
                let (mut values, mut address) = (vec![], address);
                for field in &fields {
                    address = address.next_multiple_of(alignment(field));
                    values.push(self.lift(field, address));
                    address += size(field);
                }
                match ty {
                    Type::Record(names) => names.iter().map(|&(name, _)| name).zip(values).collect(),
                    _ => values.into(),
                }
            }
            Shape::Cases(cases) => {
                let (name, payload) = &cases[usize::from(self.bytes[address])];
                match (ty, payload.map(|payload| self.lift(&payload, address + alignment(ty)))) {
                    (Type::Option(_), payload) => payload.unwrap_or_default(),
                    (_, Some(payload)) => json!({ *name: payload }),
                    (_, None) => json!(name),
                }
            }
        }
    }

    fn integer(&self, address: usize, size: usize) -> u64 {
        self.bytes[address..][..size].iter().rfold(0, |high, &byte| high << 8 | u64::from(byte))
    }
}

fn bits(ty: &Type, value: &Value) -> u64 {
    match ty {
        Type::Bool => value.as_bool().unwrap().into(),
        Type::Flags(names) => {
            let bit = |flag: &Value| 1 << names.iter().position(|name| flag == name).unwrap();
            value.as_array().unwrap().iter().map(bit).sum()
        }
        _ => value.as_u64().unwrap_or_else(|| panic!("{value} is no {ty:?}")),
    }
}
