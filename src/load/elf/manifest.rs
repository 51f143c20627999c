//! Laying out the [`Manifest`] and everything that it points at.

use std::os::unix::ffi::OsStrExt;

use bytemuck::NoUninit;

use super::Launch;
use super::file::{Access, PAGE, Segment};
use crate::codegen::{self, Address, Image};
use crate::ir::Type;
use crate::runtime::abi::{FrameStep, Handler, Root, Routine};
use crate::runtime::manifest::{
    Directory, EntryPoint, Extent, Grants, List, Manifest, MemoryPlan, ValueType,
};

/// The size from which initial contents are mapped. Below it, a copy is as quick and saves a mapping.
const MAPPED_LEN: usize = 32 << 10;

pub struct Written {
    /// The contents that are mapped.
    pub pages: Segment,
    pub records: Segment,
    /// Where the `Manifest` itself is.
    pub address: u64,
}

/// Lays everything out from the first page after `image`.
pub fn write(image: &Image, launch: &Launch, resolve: impl Fn(Address) -> u64) -> Written {
    let in_image = |offset| resolve(Address::Image(offset));
    let entry_point =
        |call: &codegen::Call| EntryPoint { entry: in_image(call.entry), code: in_image(call.code) };

    let mut pages =
        Segment::new(".memory", Access::Write, in_image(image.len).next_multiple_of(PAGE), vec![]);
    let mut mapped = vec![];
    for plan in &image.memories {
        mapped.push(write_extents(&mut pages, plan, Transfer::Map));
    }
    // The stub moves whole pages, so the last must not end in whatever comes next in the file.
    pages.append(&[], PAGE);

    let mut records = Records(Segment::new(".manifest", Access::ReadOnly, pages.end(), vec![]));
    let mut memories = vec![];
    for (plan, mapped) in image.memories.iter().zip(mapped) {
        let copied = write_extents(&mut records.0, plan, Transfer::Copy);
        memories.push(MemoryPlan {
            record: in_image(plan.record),
            fixed: plan.fixed.into(),
            mapped: records.list(&mapped),
            copied: records.list(&copied),
        });
    }
    let initializers: Vec<_> = launch.initializers.iter().map(entry_point).collect();
    let manifest = Manifest {
        grants: write_grants(&mut records, launch.grants),
        stack_size: launch.stack_size.next_multiple_of(PAGE),
        memories: records.list(&memories),
        wasi_memory: launch.wasi_memory.map_or(0, &resolve),
        initializers: records.list(&initializers),
        main: entry_point(&launch.main),
        params: records.list(&value_types(&launch.signature.params)),
        results: records.list(&value_types(&launch.signature.results)),
        code: List::new(in_image(0), image.code_len as usize),
        routines: records.list(&image.routines),
        frame_steps: records.list(&image.frames),
        handlers: records.list(&image.handlers),
        roots: records.list(&image.roots),
        names: records.list(image.names.join("\0").as_bytes()),
    };
    let address = records.append(&[manifest]);
    Written { pages, records: records.0, address }
}

fn write_grants(records: &mut Records, grants: &super::Grants) -> Grants {
    let mut directories = vec![];
    for directory in &grants.directories {
        directories.push(Directory {
            host: records.list(directory.host.as_os_str().as_bytes()),
            guest: records.list(directory.guest.as_bytes()),
        });
    }
    let mut variables = vec![];
    for variable in &grants.variables {
        variables.push(records.list(variable.as_bytes()));
    }
    Grants {
        directories: records.list(&directories),
        variables: records.list(&variables),
        sealed: grants.sealed.into(),
    }
}

/// How the stub brings initial contents into a memory.
#[derive(Clone, Copy, PartialEq)]
enum Transfer {
    Map,
    Copy,
}

impl Transfer {
    fn of(extent: &codegen::Extent) -> Transfer {
        if extent.bytes.len() >= MAPPED_LEN { Transfer::Map } else { Transfer::Copy }
    }
}

/// Writes those of a memory's extents that take this `transfer`, each without the zeros at its end.
fn write_extents(to: &mut Segment, plan: &codegen::MemoryPlan, transfer: Transfer) -> Vec<Extent> {
    let align = if transfer == Transfer::Map { PAGE } else { 1 };
    let mut extents = vec![];
    for extent in &plan.contents {
        if Transfer::of(extent) != transfer {
            continue;
        }
        let bytes = match extent.bytes.iter().rposition(|&byte| byte != 0) {
            Some(last) => &extent.bytes[..=last],
            // The kernel refuses to move an empty range.
            None => &extent.bytes,
        };
        let address = to.append(bytes, align);
        extents.push(Extent { offset: extent.offset, bytes: List::new(address, bytes.len()) });
    }
    extents
}

fn value_types(types: &[Type]) -> Vec<ValueType> {
    types.iter().copied().map(value_type).collect()
}

fn value_type(ty: Type) -> ValueType {
    match ty {
        Type::I32 => ValueType::I32,
        Type::I64 => ValueType::I64,
        Type::F32 => ValueType::F32,
        Type::F64 => ValueType::F64,
        Type::V128 => ValueType::V128,
        Type::FuncRef => ValueType::FuncRef,
        Type::ExternRef => ValueType::ExternRef,
        Type::ExnRef => ValueType::ExnRef,
        Type::Narrow(_) => value_type(ty.top()),
    }
}

/// A segment that is being filled with records.
struct Records(Segment);

impl Records {
    fn append<T: NoUninit>(&mut self, items: &[T]) -> u64 {
        self.0.append(bytemuck::cast_slice(items), align_of::<T>() as u64)
    }

    fn list<T: NoUninit>(&mut self, items: &[T]) -> List<T> {
        List::new(self.append(items), items.len())
    }
}

macro_rules! without_padding {
    ($($record:ty),*) => {$(
        // SAFETY: its layout is declared, and its fields are all of one alignment, so it has no padding.
        unsafe impl NoUninit for $record {}
    )*};
}
without_padding!(Manifest, Directory, MemoryPlan, Extent, EntryPoint, ValueType, List<u8>);
without_padding!(Routine, FrameStep, Handler, Root);
