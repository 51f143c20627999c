//! From a [`Package`] to a relocatable object file for x86-64 Linux, and its C header.
//!
//! | Section | Holds the runtime's part, and then |
//! |---|---|
//! | `.text` | the image's code and constants, and the routines that C calls |
//! | `.data.rel.ro` | the image's jump tables and data, and the `ObjectPlan` |
//! | `.rodata` | the plan, and the initial contents of memories |
//! | `.eh_frame` | how tools unwind the code |
//!
//! No address lies in the code, so it can go in a shared library. Only the header's functions are global.

mod api;
mod file;
mod header;
mod names;
mod runtime;

use std::mem::offset_of;

use anyhow::Result;
use object::write::SymbolId;

pub use self::api::Api;

use self::api::Kind;
use self::file::{File, Place, Section};
use self::runtime::Runtime;
use super::elf::call_frame_info::{self, Code as Unwinding};
use super::hosted::{Package, Pointee};
use crate::codegen::{Call, Code, Image, c_glue};
use crate::runtime::abi::FrameStep;
use crate::runtime::hosted::{Blueprint, Limits, ObjectImport, ObjectPlan};
use crate::support::demangle::readable;

/// The alignment of the code, which aligns its loops to cache lines, and of every other part.
const CODE_ALIGNMENT: u64 = 64;
const DATA_ALIGNMENT: u64 = 16;

/// What the runtime's `LOADER` lists.
const LOADER_FUNCTIONS: [&str; 3] = ["dladdr", "dlsym", "dlerror"];

pub struct Object {
    pub bytes: Vec<u8>,
    pub header: String,
}

pub fn link(package: &Package, image: &Image, api: &Api, limits: Limits) -> Result<Object> {
    let mut file = File::new();
    let runtime = Runtime::copy_into(&mut file);
    let mut linker = Linker { file, runtime, unwinding: vec![] };
    let (code, data_origin) = linker.add_image(package, image);
    linker.add_functions(api);
    linker.add_plan(package, api, limits, code, data_origin);
    linker.add_loader();
    linker.add_unwinding();
    Ok(Object { bytes: linker.file.into_bytes()?, header: header::write(api) })
}

struct Linker {
    file: File,
    runtime: Runtime,
    /// The addresses are offsets in `.text`.
    unwinding: Vec<Unwinding>,
}

impl Linker {
    /// Returns where the code is, and what the offsets of the data count from.
    fn add_image(&mut self, package: &Package, image: &Image) -> (Place, Place) {
        let (text, data) = package.image.split_at(image.jump_tables as usize);
        let code = self.file.append(Section::Text, text, CODE_ALIGNMENT);
        let data = self.file.append(Section::Relocated, data, DATA_ALIGNMENT);
        let data_origin = data.plus(-i64::from(image.jump_tables));

        for &at in &image.far_displacements {
            let field = text[at as usize..].first_chunk().expect("a displacement has four bytes");
            let target = data_origin.plus(i64::from(at) + i64::from(i32::from_le_bytes(*field)));
            self.file.set_displacement(code.plus(at), target);
        }
        for &(at, pointee) in &package.pointers {
            let target = match pointee {
                Pointee::Image(offset) if offset < image.jump_tables => code.plus(offset),
                Pointee::Image(offset) => data_origin.plus(offset),
                Pointee::Helper(helper) => self.runtime.helper(helper),
            };
            self.file.set_pointer(data_origin.plus(at), target);
        }

        let ends = image.routines.iter().skip(1).map(|next| next.start).chain([image.code_len]);
        for ((routine, name), end) in image.routines.iter().zip(&image.names).zip(ends) {
            self.file.add_local_function(
                &readable(name),
                code.plus(routine.start),
                (end - routine.start).into(),
            );
        }
        self.unwinding.push(Unwinding::generated(code.offset as u64, image.code_len, &image.exact_frames));
        (code, data_origin)
    }

    fn add_functions(&mut self, api: &Api) {
        for name in ["new", "free", "interrupt", "error", "exit_code"] {
            let (place, len) = self.runtime.function(name);
            self.file.add_global_function(&format!("{}_{name}", api.prefix), place, len);
        }
        for function in &api.functions {
            let (code, callee) = match function.kind {
                Kind::Call(signature, target) => {
                    (c_glue::export(signature, Call { entry: target.entry, code: target.code }), "call")
                }
                Kind::Memory(record) => (c_glue::accessor([record, 0]), "memory"),
                Kind::Global(ty, record) => (c_glue::accessor([record, ty.bits() / 8]), "global"),
            };
            let place = self.add_routine(&code);
            let (callee, _) = self.runtime.function(callee);
            for fixup in &code.fixups {
                let field = code.bytes[fixup.at as usize..].first_chunk().expect("a fixup has four bytes");
                self.file.set_displacement(place.plus(fixup.at), callee.plus(i32::from_le_bytes(*field)));
            }
            self.file.add_global_function(&function.name, place, code.bytes.len() as u64);
        }
    }

    fn add_routine(&mut self, code: &Code) -> Place {
        let place = self.file.append(Section::Text, &code.bytes, code.alignment.into());
        let len = code.bytes.len() as u32;
        let frames: Vec<_> =
            code.exact_frames.iter().map(|&(start, depth)| FrameStep { start, depth }).collect();
        self.unwinding.push(Unwinding::generated(place.offset as u64, len, &frames));
        place
    }

    fn add_plan(&mut self, package: &Package, api: &Api, limits: Limits, code: Place, data_origin: Place) {
        let mut adapters = vec![];
        for field in &api.fields {
            let code = c_glue::import(field.signature);
            let place = self.add_routine(&code);
            self.file.add_local_function(&field.name, place, code.bytes.len() as u64);
            adapters.push(place);
        }
        let imports =
            self.file.append_zeros(Section::Relocated, api.imports.len() * size_of::<ObjectImport>());
        for (position, &field) in api.imports.iter().enumerate() {
            let Some(field) = field else { continue };
            let record = imports.field(position * size_of::<ObjectImport>());
            self.file.set_pointer(record.field(offset_of!(ObjectImport, adapter)), adapters[field]);
            self.file.set_word(record.field(offset_of!(ObjectImport, position)), field as u64);
        }

        let plan = self.file.append(Section::ReadOnly, &package.plan, DATA_ALIGNMENT);
        let contents = self.file.append(Section::ReadOnly, &package.contents, DATA_ALIGNMENT);
        let object = self.add_record(self.runtime.object, size_of::<ObjectPlan>());
        let blueprint = object.field(offset_of!(ObjectPlan, blueprint));
        let file = &mut self.file;
        file.set_pointer(blueprint.field(offset_of!(Blueprint, plan)), plan);
        file.set_pointer(blueprint.field(offset_of!(Blueprint, code)), code);
        file.set_pointer(blueprint.field(offset_of!(Blueprint, data_origin)), data_origin);
        file.set_pointer(blueprint.field(offset_of!(Blueprint, contents)), contents);
        file.set_word(blueprint.field(offset_of!(Blueprint, contents_file)), u64::MAX);
        file.set_word(object.field(offset_of!(ObjectPlan, max_memory)), limits.max_memory);
        file.set_word(object.field(offset_of!(ObjectPlan, stack_size)), limits.stack_size);
        file.set_word(
            object.field(offset_of!(ObjectPlan, allows_null_imports)),
            api.allows_null_imports.into(),
        );
        file.set_pointer(object.field(offset_of!(ObjectPlan, imports)), imports);
    }

    /// The references are weak, since a static program has no use for these, and an old C library has them apart.
    fn add_loader(&mut self) {
        let loader = self.add_record(self.runtime.loader, LOADER_FUNCTIONS.len() * size_of::<u64>());
        for (position, name) in LOADER_FUNCTIONS.into_iter().enumerate() {
            self.file.set_weak_pointer(loader.field(position * size_of::<u64>()), name);
        }
    }

    /// Gives a symbol of the runtime `len` bytes of zeros.
    fn add_record(&mut self, symbol: SymbolId, len: usize) -> Place {
        let place = self.file.append_zeros(Section::Relocated, len);
        self.file.define(symbol, place, len as u64);
        place
    }

    fn add_unwinding(&mut self) {
        let (bytes, starts) = call_frame_info::relocatable(&self.unwinding);
        // Padding would read as the end of the section.
        let frames = self.file.append(Section::Frames, &bytes, 1);
        for (field, start) in starts {
            self.file.set_displacement(
                frames.field(field),
                Place { section: Section::Text, offset: start as i64 },
            );
        }
    }
}
