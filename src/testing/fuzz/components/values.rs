//! Random values, as one side of a call holds them: in its memory, and in core values.

use wasm_encoder::ValType;

use crate::component::types::{Scalar, Shape, TypeId, Types};
use crate::ir::{Const, Type};
use crate::testing::component_value::{Value, Writer};
use crate::testing::fuzz::generate::Random;

/// The characters at which some encoding changes, in rising order.
const CHARS: [char; 13] = [
    '\0',
    'a',
    'z',
    '\x7f',
    '\u{80}',
    '\u{ff}',
    '\u{100}',
    '\u{7ff}',
    '\u{800}',
    '\u{d7ff}',
    '\u{e000}',
    '\u{10000}',
    char::MAX,
];

pub struct ValueMaker<'a> {
    types: &'a Types,
    /// How many handles the sender must have. They are numbered from 1.
    pub handle_count: u32,
    /// Those that it gives away, and those that it lends, each in the order in which they are passed.
    pub given: Vec<u32>,
    pub lent: Vec<u32>,
}

impl<'a> ValueMaker<'a> {
    pub fn new(types: &'a Types) -> Self {
        ValueMaker { types, handle_count: 0, given: vec![], lent: vec![] }
    }

    pub fn make(&mut self, random: &mut Random, ty: TypeId) -> Value {
        match self.types.layout(ty).shape {
            Shape::Scalar(scalar) => Value::Scalar(self.scalar(random, scalar)),
            Shape::String => {
                // Text often starts in a narrow range, and leaves it part of the way through.
                let mut text = String::new();
                for _ in 0..2 {
                    let (range, len) = (random.pick(&[4, 4, 6, CHARS.len()]), random.pick(&[0, 1, 2, 5, 17]));
                    text.extend(random.picks(&CHARS[..range], len));
                }
                Value::String(text)
            }
            Shape::List(element) => {
                Value::Items((0..random.within(0..=3)).map(|_| self.make(random, element)).collect())
            }
            Shape::Array(element, len) => {
                Value::Items((0..len).map(|_| self.make(random, element)).collect())
            }
            Shape::Record(ref fields) => {
                Value::Items(fields.iter().map(|field| self.make(random, field.ty)).collect())
            }
            Shape::Variant { ref cases, .. } => {
                // Among hundreds of cases, only a few have a payload.
                let weight =
                    |payload: &Option<TypeId>| if payload.is_some() { cases.len() as u32 } else { 2 };
                let case = random.weighted(cases.iter().map(weight).zip(0..));
                Value::Case(case, cases[case as usize].map(|payload| self.make(random, payload).into()))
            }
        }
    }

    /// The bits that a type does not use are random too.
    fn scalar(&mut self, random: &mut Random, scalar: Scalar) -> u64 {
        match scalar {
            Scalar::Bool | Scalar::Integer { .. } | Scalar::Flags(_) => random.constant(Type::I64).unsigned(),
            Scalar::Float => {
                let ty = random.pick(&[Type::F32, Type::F64]);
                random.constant(ty).unsigned()
            }
            Scalar::Char => random.pick(&CHARS).into(),
            Scalar::Enum(cases) => random.within(0..=cases - 1).into(),
            Scalar::Own(_) => {
                self.handle_count += 1;
                self.given.push(self.handle_count);
                self.handle_count.into()
            }
            Scalar::Borrow(_) => {
                let handle = match self.lent.last() {
                    Some(&again) if random.percent(30) => again,
                    _ => self.handle_count + 1,
                };
                self.handle_count = self.handle_count.max(handle);
                self.lent.push(handle);
                handle.into()
            }
        }
    }
}

/// The core values that pass `value`: itself if it takes no more than `limit`, and otherwise its address.
pub fn pass(writer: &mut Writer, ty: TypeId, value: &Value, limit: usize) -> Vec<Const> {
    let Some(flat) = writer.types.flat_within(ty, limit) else {
        return vec![Const::new(Type::I32, writer.append(ty, value).into())];
    };
    let mut bits = vec![];
    flatten(writer, ty, value, &mut bits);
    flat.iter().zip(bits).map(|(&ty, bits)| Const::new(core_type(ty), bits.into())).collect()
}

fn flatten(writer: &mut Writer, ty: TypeId, value: &Value, bits: &mut Vec<u64>) {
    let layout = writer.types.layout(ty);
    match (&layout.shape, value) {
        (Shape::Scalar(_), Value::Scalar(scalar)) => bits.push(*scalar),
        (Shape::Record(fields), Value::Items(items)) => {
            for (field, item) in fields.iter().zip(items) {
                flatten(writer, field.ty, item, bits);
            }
        }
        (Shape::Variant { cases, .. }, Value::Case(case, payload)) => {
            let end = bits.len() + layout.flat.as_ref().map_or(0, Vec::len);
            bits.push((*case).into());
            if let (Some(ty), Some(payload)) = (cases[*case as usize], payload) {
                flatten(writer, ty, payload, bits);
            }
            // The receiver must not see what the case does not use.
            bits.resize(end, u64::MAX);
        }
        _ => bits.extend(writer.append_contents(ty, value).map(u64::from)),
    }
}

pub fn core_type(ty: ValType) -> Type {
    match ty {
        ValType::I64 => Type::I64,
        ValType::F32 => Type::F32,
        ValType::F64 => Type::F64,
        _ => Type::I32,
    }
}

/// Changes a core value, or a byte or two of memory.
pub fn damage(random: &mut Random, core_values: &mut [Const], memory: &mut [u8]) {
    if !core_values.is_empty() && (memory.is_empty() || random.percent(40)) {
        let value = &mut core_values[random.within(0..=core_values.len() as u32 - 1) as usize];
        let flipped = Const::new(value.ty(), value.bits() ^ 1 << random.pick(&[0, 0, 1, 2, 11, 16, 20, 31]));
        *value = if random.percent(70) { flipped } else { random.constant(value.ty()) };
    } else if !memory.is_empty() {
        let byte = &mut memory[random.within(0..=memory.len() as u32 - 1) as usize];
        *byte = random.pick(&[*byte ^ 1, *byte ^ 0x80, 0, 0x80, 0xc1, 0xd8, 0xdc, 0xe0, 0xed, 0xf4, 0xff]);
    }
}
