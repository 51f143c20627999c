//! Laying out the [`Manifest`] and everything that it points at.

use std::os::unix::ffi::OsStrExt;

use bytemuck::NoUninit;

use super::Launch;
use super::file::{Access, PAGE, Segment};
use crate::codegen::{self, Address, Image};
use crate::ir::Type;
use crate::runtime::abi::{FrameStep, Handler, Root, Routine};
use crate::runtime::manifest::{Call, Directory, Extent, Grants, List, Manifest, Memory, ValueType};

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
    let call = |call: &codegen::Call| Call { entry: in_image(call.entry), code: in_image(call.code) };
    let is_mapped = |extent: &&codegen::Extent| extent.bytes.len() >= MAPPED_LEN;

    let mut pages =
        Segment::new(".memory", Access::Write, in_image(image.len).next_multiple_of(PAGE), vec![]);
    let mapped: Vec<_> = (image.memories.iter())
        .map(|plan| write_extents(&mut pages, plan.contents.iter().filter(is_mapped), PAGE))
        .collect();
    // The stub moves whole pages, so the last must not end in whatever comes next in the file.
    pages.append(&[], PAGE);

    let mut records = Records(Segment::new(".manifest", Access::ReadOnly, pages.end(), vec![]));
    let memories = records.map(image.memories.iter().zip(mapped), |records, (plan, mapped)| {
        let copied = write_extents(&mut records.0, plan.contents.iter().filter(|it| !is_mapped(it)), 1);
        Memory {
            record: in_image(plan.record),
            fixed: plan.fixed.into(),
            mapped: records.list(&mapped),
            copied: records.list(&copied),
        }
    });
    let manifest = Manifest {
        grants: write_grants(&mut records, launch.grants),
        stack_size: launch.stack_size.next_multiple_of(PAGE),
        memories,
        wasi_memory: launch.wasi_memory.map_or(0, &resolve),
        initializers: records.map(&launch.initializers, |_, initializer| call(initializer)),
        main: call(&launch.main),
        params: records.map(&launch.signature.params, |_, &ty| value_type(ty)),
        results: records.map(&launch.signature.results, |_, &ty| value_type(ty)),
        code: List::new(in_image(0), image.code_len as usize),
        routines: records.list(&image.routines),
        frames: records.list(&image.frames),
        handlers: records.list(&image.handlers),
        roots: records.list(&image.roots),
        names: records.list(image.names.join("\0").as_bytes()),
    };
    let address = records.append(&[manifest]);
    Written { pages, records: records.0, address }
}

fn write_grants(records: &mut Records, grants: &super::Grants) -> Grants {
    Grants {
        directories: records.map(&grants.directories, |records, directory| Directory {
            host: records.list(directory.host.as_os_str().as_bytes()),
            guest: records.list(directory.guest.as_bytes()),
        }),
        variables: records.map(&grants.variables, |records, text| records.list(text.as_bytes())),
        sealed: grants.sealed.into(),
    }
}

/// Leaves out the zeros at the end of each extent.
fn write_extents<'a>(
    to: &mut Segment,
    extents: impl Iterator<Item = &'a codegen::Extent>,
    align: u64,
) -> Vec<Extent> {
    let write = |codegen::Extent { offset, bytes }: &_| {
        let len = bytes.iter().rposition(|&byte| byte != 0).map_or(bytes.len(), |last| last + 1);
        Extent { offset: *offset, bytes: List::new(to.append(&bytes[..len], align), len) }
    };
    extents.map(write).collect()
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

    /// A list with a record for each source. Making a record may add lists of its own.
    fn map<S, T: NoUninit>(
        &mut self,
        sources: impl IntoIterator<Item = S>,
        mut record: impl FnMut(&mut Self, S) -> T,
    ) -> List<T> {
        let items: Vec<_> = sources.into_iter().map(|source| record(self, source)).collect();
        self.list(&items)
    }
}

macro_rules! without_padding {
    ($($record:ty),*) => {$(
        // SAFETY: its layout is declared, and its fields are all of one alignment, so it has no padding.
        unsafe impl NoUninit for $record {}
    )*};
}
without_padding!(Manifest, Directory, Memory, Extent, Call, ValueType, List<u8>, Routine, FrameStep);
without_padding!(Handler, Root);
