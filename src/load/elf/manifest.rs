//! Laying out the [`Manifest`] and everything that it points at.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use bytemuck::NoUninit;

use super::call_frame_info::{self, Code};
use super::file::{Access, PAGE, Segment};
use super::stub::Stub;
use super::{Launch, Provider, embedded};
use crate::codegen::{self, Image};
use crate::ir::Type;
use crate::load::without_padding;
use crate::runtime::abi::{FrameStep, Handler, Root, Routine};
use crate::runtime::manifest::{
    Directory, Embedded, EntryPoint, Extent, Grants, HeapPlan, List, Manifest, MemoryPlan, ThreadPlan,
    TrainingPlan, UnknownImport, ValueType,
};
use crate::runtime::object::Shape;
use crate::runtime::profile::Header;
use crate::runtime::sites::{SiteBlock, SiteTable};

/// The size from which initial contents are mapped. Below it, a copy is as quick and saves a mapping.
const MAPPED_LEN: usize = 32 << 10;

pub struct Written {
    /// The contents that are mapped.
    pub pages: Segment,
    pub records: Segment,
    pub embedded: Segment,
    /// The address of the `HostFunc` of each import, or zero for a memory.
    pub imports: Vec<u64>,
    /// Where the `Manifest` itself is.
    pub address: u64,
}

/// Lays everything out from the first page after `image`, which is at `base`.
pub fn write(image: &Image, sites: SiteTable, launch: &Launch, stub: &Stub, base: u64) -> Written {
    let in_image = |offset: u32| base + u64::from(offset);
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

    // The frames share this segment, since one more would cost each start a mapping.
    let code = [stub.unwinding(), Code::generated(base, image.code_len, &image.exact_frames)];
    let mut records = Records(call_frame_info::segment(pages.end(), &code));
    records.0.begin_section(".manifest");
    let imports = write_imports(&mut records, &launch.imports, stub);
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
    let mut threads = vec![];
    if let Some(data) = &image.instance_data {
        let calls: Vec<_> = launch.thread_calls.iter().map(entry_point).collect();
        threads.push(ThreadPlan {
            template: List::new(in_image(data.template.start), data.template.len()),
            len: data.len.into(),
            tables: records.list(&data.tables),
            roots: records.list(&data.roots),
            calls: records.list(&calls),
        });
    }
    let mut training = vec![];
    if let Some(profile) = &launch.training {
        training.push(TrainingPlan {
            path: records.list(profile.path.as_bytes_with_nul()),
            draft_path: records.list(profile.draft_path.as_bytes_with_nul()),
            digest: profile.digest,
            headers: records.list(&profile.headers),
            counters: in_image(image.counters.start),
            counter_count: image.counters.count.into(),
            thread_counters: image.counters.in_thread.into(),
        });
    }
    let mut manifest = Manifest {
        grants: write_grants(&mut records, launch.grants),
        arguments: records.strings(launch.arguments),
        embedded: List::new(0, 0),
        is_go: launch.is_go.into(),
        stack_size: launch.stack_size.next_multiple_of(PAGE),
        memories: records.list(&memories),
        wasi_memory: launch.wasi_memory.map_or(0, in_image),
        initializers: records.list(&initializers),
        main: entry_point(&launch.main),
        threads: records.list(&threads),
        training: records.list(&training),
        params: records.list(&value_types(&launch.signature.params)),
        results: records.list(&value_types(&launch.signature.results)),
        code: List::new(in_image(0), image.code_len as usize),
        routines: records.list(&image.routines),
        frame_steps: records.list(&image.frames),
        handlers: records.list(&image.handlers),
        roots: records.list(&image.roots),
        heap: HeapPlan {
            shapes: records.list(&image.shapes.shapes),
            offsets: records.list(&image.shapes.offsets),
            limit: launch.heap_limit,
            stress: launch.gc_stress.into(),
        },
        site_blocks: records.list(sites.blocks),
        site_rows: records.list(sites.rows),
        site_records: records.list(sites.records),
    };

    // These come last, after a page for the manifest, so that what start-up reads stays on as few pages.
    let mut files = Records(Segment::new(".embedded", Access::ReadOnly, records.0.end() + PAGE, vec![]));
    let index = embedded::write(&mut files.0, launch.embedded);
    manifest.embedded = files.list(&index);

    let address = records.append(&[manifest]);
    Written { pages, embedded: files.0, records: records.0, imports, address }
}

fn write_imports(records: &mut Records, providers: &[Provider], stub: &Stub) -> Vec<u64> {
    let mut addresses = vec![];
    for provider in providers {
        addresses.push(match provider {
            Provider::Wasi(number) | Provider::Preview2(number) => stub.import(*number),
            Provider::ThreadSpawn => stub.thread_spawn,
            Provider::Memory => 0,
            Provider::Trap { name, reason } => {
                let (name, reason) = (records.list(name.as_bytes()), records.list(reason.as_bytes()));
                records.append(&[UnknownImport { call: stub.call_unknown(), context: 0, name, reason }])
            }
        });
    }
    addresses
}

fn write_grants(records: &mut Records, grants: &super::Grants) -> Grants {
    let mut directories = vec![];
    for directory in &grants.directories {
        directories.push(Directory {
            host: records.list(directory.host.as_os_str().as_bytes()),
            guest: records.list(directory.guest.as_bytes()),
            read_only: directory.read_only.into(),
            optional: directory.optional.into(),
            beside_executable: directory.beside_executable.into(),
        });
    }
    Grants {
        directories: records.list(&directories),
        variables: records.strings(&grants.variables),
        // Without a sandbox there is nothing more to grant.
        sealed: (grants.sealed || grants.unconfined).into(),
        unconfined: grants.unconfined.into(),
        network: (grants.network || grants.unconfined).into(),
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
        Type::V256 => unreachable!("no module has a value of this type"),
        Type::FuncRef => ValueType::FuncRef,
        Type::ExternRef => ValueType::ExternRef,
        Type::ExnRef => ValueType::ExnRef,
        Type::AnyRef => ValueType::AnyRef,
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

    fn strings(&mut self, strings: &[OsString]) -> List<List<u8>> {
        let lists: Vec<_> = strings.iter().map(|string| self.list(string.as_bytes())).collect();
        self.list(&lists)
    }
}

without_padding!(Manifest, Directory, MemoryPlan, Extent, EntryPoint, ValueType, List<u8>, Shape);
without_padding!(Embedded, UnknownImport, Routine, FrameStep, Handler, Root, SiteBlock, ThreadPlan);
without_padding!(TrainingPlan, Header);
