//! A package as bytes, for the cache. Only the build that wrote them reads them, and it checks their sum first.

use anyhow::{Context, Result, bail};
use wasm_encoder::Encode;
use wasmparser::BinaryReader;

use super::interface::{Export, Import, Interface, ItemType};
use super::package::{Package, Pointee};
use crate::ir::{Signature, Type};
use crate::runtime::abi::Helper;
use crate::runtime::hosted::EntryPoint;

/// The types that an interface can have. Each is written as its position.
const TYPES: [Type; 9] = {
    use Type::*;
    [I32, I64, F32, F64, V128, FuncRef, ExternRef, ExnRef, AnyRef]
};

const FUNCTION: u8 = 0;
const MEMORY: u8 = 1;
const GLOBAL: u8 = 2;
const TABLE: u8 = 3;
const TAG: u8 = 4;

impl Package {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = vec![];
        self.interface.imports.len().encode(&mut out);
        for Import { module, name, ty } in &self.interface.imports {
            module.encode(&mut out);
            name.encode(&mut out);
            write_item_type(&mut out, ty);
        }
        self.interface.exports.len().encode(&mut out);
        for Export { name, ty, target, record } in &self.interface.exports {
            name.encode(&mut out);
            write_item_type(&mut out, ty);
            for number in [target.entry, target.code, *record] {
                number.encode(&mut out);
            }
        }
        self.image[..].encode(&mut out);
        self.data_offset.encode(&mut out);
        self.pointers.len().encode(&mut out);
        for &(at, pointee) in &self.pointers {
            at.encode(&mut out);
            // The helpers take the first numbers.
            match pointee {
                Pointee::Helper(helper) => (helper as u32).encode(&mut out),
                Pointee::Image(offset) => (Helper::ALL.len() as u32 + offset).encode(&mut out),
            }
        }
        self.plan[..].encode(&mut out);
        self.contents[..].encode(&mut out);
        out.push(self.maps_contents.into());
        out
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Package> {
        let reader = &mut BinaryReader::new(bytes, 0);
        let imports = read_list(reader, |reader| {
            Ok(Import { module: read_name(reader)?, name: read_name(reader)?, ty: read_item_type(reader)? })
        })?;
        let exports = read_list(reader, |reader| {
            Ok(Export {
                name: read_name(reader)?,
                ty: read_item_type(reader)?,
                target: EntryPoint { entry: reader.read_var_u32()?, code: reader.read_var_u32()? },
                record: reader.read_var_u32()?,
            })
        })?;
        Ok(Package {
            interface: Interface { imports, exports },
            image: read_bytes(reader)?,
            data_offset: reader.read_var_u32()?,
            pointers: read_list(reader, read_pointer)?,
            plan: read_bytes(reader)?,
            contents: read_bytes(reader)?,
            maps_contents: reader.read_u8()? != 0,
        })
    }
}

fn write_item_type(out: &mut Vec<u8>, ty: &ItemType) {
    let code = |ty: &Type| TYPES.iter().position(|known| known == ty).expect("it is a top type") as u8;
    match ty {
        ItemType::Function(Signature { params, results }) => {
            out.push(FUNCTION);
            for types in [params, results] {
                types.len().encode(out);
                out.extend(types.iter().map(code));
            }
        }
        ItemType::Memory => out.push(MEMORY),
        ItemType::Global(ty) => out.extend([GLOBAL, code(ty)]),
        ItemType::Table => out.push(TABLE),
        ItemType::Tag => out.push(TAG),
    }
}

fn read_item_type(reader: &mut BinaryReader) -> Result<ItemType> {
    Ok(match reader.read_u8()? {
        FUNCTION => ItemType::Function(Signature {
            params: read_list(reader, read_type)?,
            results: read_list(reader, read_type)?,
        }),
        MEMORY => ItemType::Memory,
        GLOBAL => ItemType::Global(read_type(reader)?),
        TABLE => ItemType::Table,
        TAG => ItemType::Tag,
        _ => bail!("an unknown kind of item"),
    })
}

fn read_type(reader: &mut BinaryReader) -> Result<Type> {
    TYPES.get(usize::from(reader.read_u8()?)).copied().context("an unknown type")
}

fn read_pointer(reader: &mut BinaryReader) -> Result<(u32, Pointee)> {
    let (at, number) = (reader.read_var_u32()?, reader.read_var_u32()?);
    match Helper::ALL.get(number as usize) {
        Some(&helper) => Ok((at, Pointee::Helper(helper))),
        None => Ok((at, Pointee::Image(number - Helper::ALL.len() as u32))),
    }
}

fn read_name(reader: &mut BinaryReader) -> Result<String> {
    Ok(reader.read_unlimited_string()?.into())
}

fn read_bytes(reader: &mut BinaryReader) -> Result<Vec<u8>> {
    let len = reader.read_var_u32()?;
    Ok(reader.read_bytes(len as usize)?.into())
}

fn read_list<T>(reader: &mut BinaryReader, read: fn(&mut BinaryReader) -> Result<T>) -> Result<Vec<T>> {
    (0..reader.read_var_u32()?).map(|_| read(reader)).collect()
}
