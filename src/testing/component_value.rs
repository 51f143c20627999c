//! The values of components, and their form in a memory, for tests to pass and to read.

use anyhow::{Context, Result, bail};

use crate::component::Encoding;
use crate::component::types::{Shape, TypeId, Types};

/// In the length of a latin1+utf16 string, this bit says that it is UTF-16.
const UTF16_TAG: u32 = 1 << 31;

/// A value without its type.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Whatever takes one core value, extended with zeros from its size in memory.
    Scalar(u64),
    String(String),
    /// The elements of a list, or the fields of a record.
    Items(Vec<Value>),
    Case(u32, Option<Box<Value>>),
}

/// The start of a memory, into which values are written one after another.
pub struct Writer<'a> {
    pub types: &'a Types,
    pub encoding: Encoding,
    pub bytes: Vec<u8>,
}

impl Writer<'_> {
    /// Appends `value`, which must be a `ty`, and returns its address.
    pub fn append(&mut self, ty: TypeId, value: &Value) -> u32 {
        let layout = self.types.layout(ty);
        let address = self.allocate(layout.size, layout.align);
        self.store(address, ty, value);
        address
    }

    pub fn allocate(&mut self, size: u32, align: u32) -> u32 {
        let address = (self.bytes.len() as u32).next_multiple_of(align);
        self.bytes.resize((address + size) as usize, 0);
        address
    }

    fn store(&mut self, address: u32, ty: TypeId, value: &Value) {
        let layout = self.types.layout(ty);
        match (&layout.shape, value) {
            (Shape::Scalar(_), &Value::Scalar(bits)) => self.store_bits(address, bits, layout.size),
            (Shape::String | Shape::List(_), _) => {
                let [pointer, len] = self.append_contents(ty, value);
                self.store_bits(address, pointer.into(), 4);
                self.store_bits(address + 4, len.into(), 4);
            }
            (&Shape::Array(element, _), Value::Items(items)) => self.store_elements(address, element, items),
            (Shape::Record(fields), Value::Items(items)) => {
                for (field, item) in fields.iter().zip(items) {
                    self.store(address + field.offset, field.ty, item);
                }
            }
            (Shape::Variant { discriminant_bytes, payload_offset, cases }, Value::Case(case, payload)) => {
                self.store_bits(address, (*case).into(), *discriminant_bytes);
                if let (Some(ty), Some(payload)) = (cases[*case as usize], payload) {
                    self.store(address + payload_offset, ty, payload);
                }
            }
            _ => unreachable!("the value has the type"),
        }
    }

    fn store_bits(&mut self, address: u32, bits: u64, size: u32) {
        self.bytes[address as usize..][..size as usize].copy_from_slice(&bits.to_le_bytes()[..size as usize]);
    }

    fn store_elements(&mut self, address: u32, element: TypeId, items: &[Value]) {
        for (index, item) in (0..).zip(items) {
            self.store(address + index * self.types.layout(element).size, element, item);
        }
    }

    /// Appends what a string or a list holds, and returns its pointer and its length.
    pub fn append_contents(&mut self, ty: TypeId, value: &Value) -> [u32; 2] {
        match (&self.types.layout(ty).shape, value) {
            (Shape::String, Value::String(text)) => self.append_string(text),
            (&Shape::List(element), Value::Items(items)) => {
                let (layout, len) = (self.types.layout(element), items.len() as u32);
                let address = self.allocate(layout.size * len, layout.align);
                self.store_elements(address, element, items);
                [address, len]
            }
            _ => unreachable!("the value has the type"),
        }
    }

    /// With latin1+utf16, a string of odd length is UTF-16 even if it need not be, as a sender may choose.
    fn append_string(&mut self, text: &str) -> [u32; 2] {
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let units = utf16.len() as u32 / 2;
        let latin1: Result<Vec<u8>, _> = text.chars().map(u8::try_from).collect();
        let (bytes, len, align) = match (self.encoding, latin1) {
            (Encoding::Utf8, _) => (text.into(), text.len() as u32, 1),
            (Encoding::Utf16, _) => (utf16, units, 2),
            (Encoding::Latin1OrUtf16, Ok(latin1)) if units.is_multiple_of(2) => (latin1, units, 2),
            (Encoding::Latin1OrUtf16, _) => (utf16, units | UTF16_TAG, 2),
        };
        let address = self.allocate(0, align);
        self.bytes.extend(bytes);
        [address, len]
    }
}

/// The `ty` at `address` in a memory whose strings are UTF-8.
pub fn load(types: &Types, memory: &[u8], address: u32, ty: TypeId) -> Result<Value> {
    let bytes = |address: u32, size: u32| {
        memory.get(address as usize..address as usize + size as usize).context("a result is out of bounds")
    };
    let bits = |address, size| -> Result<u64> {
        Ok(bytes(address, size)?.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    };
    let elements = |address: u32, element, len: u32| -> Result<Value> {
        let addresses = (0..len).map(|index| address + index * types.layout(element).size);
        Ok(Value::Items(
            addresses.map(|address| load(types, memory, address, element)).collect::<Result<_>>()?,
        ))
    };
    let layout = types.layout(ty);
    match layout.shape {
        Shape::Scalar(_) => Ok(Value::Scalar(bits(address, layout.size)?)),
        Shape::String => {
            let text = bytes(bits(address, 4)? as u32, bits(address + 4, 4)? as u32)?;
            Ok(Value::String(str::from_utf8(text)?.into()))
        }
        Shape::List(element) => elements(bits(address, 4)? as u32, element, bits(address + 4, 4)? as u32),
        Shape::Array(element, len) => elements(address, element, len),
        Shape::Record(ref fields) => {
            let items = fields.iter().map(|field| load(types, memory, address + field.offset, field.ty));
            Ok(Value::Items(items.collect::<Result<_>>()?))
        }
        Shape::Variant { discriminant_bytes, payload_offset, ref cases } => {
            let case = bits(address, discriminant_bytes)? as u32;
            match cases.get(case as usize) {
                None => bail!("a result has an invalid discriminant"),
                Some(None) => Ok(Value::Case(case, None)),
                Some(&Some(ty)) => {
                    Ok(Value::Case(case, Some(Box::new(load(types, memory, address + payload_offset, ty)?))))
                }
            }
        }
    }
}
