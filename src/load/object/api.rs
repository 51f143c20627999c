//! What C sees of a module: the one list from which both the header and the symbols are made.

use anyhow::{Result, bail, ensure};
use rustc_hash::FxHashMap;

use super::names;
use crate::analysis::import_effects;
use crate::ir::{Signature, Type};
use crate::load::hosted::{Import, Interface, ItemType};
use crate::runtime::hosted::EntryPoint;
use crate::runtime::imports::{INITIALIZE, MEMORY};

pub struct Api<'a> {
    pub(super) prefix: String,
    /// The function pointers that the host fills in.
    pub(super) fields: Vec<Field<'a>>,
    /// For each import its position in `fields`, unless it is WASI's.
    pub(super) imports: Vec<Option<usize>>,
    pub(super) allows_null_imports: bool,
    /// Those that depend on the exports.
    pub(super) functions: Vec<Function<'a>>,
}

pub struct Field<'a> {
    pub name: String,
    pub signature: &'a Signature,
}

pub struct Function<'a> {
    pub name: String,
    pub kind: Kind<'a>,
}

/// A number is the offset of a record, or zero for no memory.
#[derive(Clone, Copy)]
pub enum Kind<'a> {
    Call(&'a Signature, EntryPoint),
    Memory(u32),
    Global(Type, u32),
}

impl<'a> Api<'a> {
    /// Fails if C cannot give one of the imports.
    pub fn new(interface: &'a Interface, stem: &str, allows_null_imports: bool) -> Result<Api<'a>> {
        let prefix = names::prefix(stem);
        let functions = functions(interface, &prefix);
        let mut api = Api { prefix, fields: vec![], imports: vec![], allows_null_imports, functions };

        // An import that is repeated has one field.
        let mut distinct: Vec<&Import> = vec![];
        let mut positions = FxHashMap::default();
        for import in &interface.imports {
            if import.wasi_number().is_some() {
                api.imports.push(None);
                continue;
            }
            let position = *positions.entry((&import.module, &import.name)).or_insert_with(|| {
                distinct.push(import);
                distinct.len() - 1
            });
            ensure!(distinct[position].ty == import.ty, "{import} is imported with two types");
            api.imports.push(Some(position));
        }
        for (import, name) in distinct.iter().zip(field_names(&distinct)) {
            api.fields.push(Field { name, signature: signature_in_c(import)? });
        }
        Ok(api)
    }
}

fn signature_in_c(import: &Import) -> Result<&Signature> {
    let ItemType::Function(signature) = &import.ty else {
        bail!("the import {import} is {}, and the host of an object can give only functions", import.ty);
    };
    let is_wasi_name = import_effects::number_of(&import.module, &import.name).is_some();
    ensure!(!is_wasi_name, "the import {import} has type {signature}, which is not WASI's");
    let has_references = signature.types().any(Type::is_reference);
    ensure!(!has_references, "the import {import} has type {signature}, and no reference can pass to C");
    Ok(signature)
}

/// Each is plain, unless it cannot be or another would be the same.
fn field_names(imports: &[&Import]) -> Vec<String> {
    let plain = |import: &Import| names::plain_import(&import.module, &import.name);
    let mut counts: FxHashMap<String, usize> = FxHashMap::default();
    for name in imports.iter().filter_map(|import| plain(import)) {
        *counts.entry(name).or_default() += 1;
    }
    let mut fields = vec![];
    for import in imports {
        fields.push(match plain(import) {
            Some(name) if counts[&name] == 1 => format!("import_{name}"),
            _ => format!("import_{}", names::escaped_import(&import.module, &import.name)),
        });
    }
    fields
}

fn functions<'a>(interface: &'a Interface, prefix: &str) -> Vec<Function<'a>> {
    let memories = || interface.exports.iter().filter(|export| export.ty == ItemType::Memory);
    let main_memory = memories().find(|export| export.name == MEMORY).or(memories().next());
    let kind = Kind::Memory(main_memory.map_or(0, |export| export.record));
    let mut functions = vec![Function { name: format!("{prefix}_memory"), kind }];
    for export in &interface.exports {
        let (verb, kind) = match &export.ty {
            // Making an instance has called it.
            ItemType::Function(signature)
                if export.name == INITIALIZE && *signature == Signature::default() =>
            {
                continue;
            }
            ItemType::Function(signature) if !signature.types().any(Type::is_reference) => {
                ("call", Kind::Call(signature, export.target))
            }
            ItemType::Memory if memories().nth(1).is_some() => ("memory", Kind::Memory(export.record)),
            ItemType::Global(ty) if !ty.is_reference() => ("global", Kind::Global(*ty, export.record)),
            _ => continue,
        };
        functions
            .push(Function { name: format!("{prefix}_{verb}_{}", names::of_export(&export.name)), kind });
    }
    functions
}
