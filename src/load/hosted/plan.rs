//! Laying out a [`Plan`] and its lists.

use std::marker::PhantomData;

use bytemuck::NoUninit;

use super::interface::{Interface, ItemType};
use crate::codegen::{Call, Image};
use crate::ir::Signature;
use crate::load::without_padding;
use crate::runtime::hosted::{EntryPoint, Extent, MemoryPlan, NOT_WASI, Part, Plan};
use crate::runtime::imports::{INITIALIZE, MEMORY};
use crate::runtime::sites::SiteTable;

/// These are as in `Package`.
pub struct Written {
    pub plan: Vec<u8>,
    pub contents: Vec<u8>,
    pub maps_contents: bool,
}

pub fn entry_point(Call { entry, code }: Call) -> EntryPoint {
    EntryPoint { entry, code }
}

pub fn write(image: &Image, interface: &Interface, sites: SiteTable, gc_stress: bool) -> Written {
    let mut out = Written { plan: vec![0; size_of::<Plan>()], contents: vec![], maps_contents: false };
    let mut memories = vec![];
    for memory in &image.memories {
        let extents: Vec<_> = memory.contents.iter().map(|it| out.extent(it.offset, &it.bytes)).collect();
        let contents = out.list(&extents);
        memories.push(MemoryPlan { record: memory.record, is_at_segment: memory.fixed.into(), contents });
    }
    let mut imports = vec![];
    for import in &interface.imports {
        imports.push(import.wasi_number().map_or(NOT_WASI, |number| number as u32));
    }
    let mut initializers = vec![];
    if image.must_instantiate {
        initializers.push(entry_point(image.instantiate));
    }
    if let Some(export) = interface.export(INITIALIZE)
        && export.ty == ItemType::Function(Signature::default())
    {
        initializers.push(export.target);
    }
    let wasi_memory = match interface.export(MEMORY) {
        Some(export) if export.ty == ItemType::Memory => export.record,
        _ => 0,
    };

    let data = image.instance_data.as_ref().expect("the image is for hosted instances");
    let plan = Plan {
        code_len: image.code_len,
        template: data.template.start,
        template_len: data.template.len() as u32,
        records_len: data.len,
        bindings: data.bindings,
        wasi_memory,
        uses_collector: image.uses_collector.into(),
        gc_stress: gc_stress.into(),
        imports: out.list(&imports),
        memories: out.list(&memories),
        tables: out.list(&data.tables),
        own_pointers: out.list(&data.own_pointers),
        roots: out.list(&data.roots),
        initializers: out.list(&initializers),
        routines: out.list(&image.routines),
        frame_steps: out.list(&image.exact_frames),
        handlers: out.list(&image.handlers),
        shapes: out.list(&image.shapes.shapes),
        shape_offsets: out.list(&image.shapes.offsets),
        site_blocks: out.list(sites.blocks),
        site_rows: out.list(sites.rows),
        site_records: out.list(sites.records),
    };
    out.plan[..size_of::<Plan>()].copy_from_slice(bytemuck::bytes_of(&plan));
    out
}

impl Written {
    fn list<T: NoUninit>(&mut self, items: &[T]) -> Part<T> {
        let offset = self.plan.len().next_multiple_of(align_of::<T>());
        self.plan.resize(offset, 0);
        self.plan.extend_from_slice(bytemuck::cast_slice(items));
        Part { offset: offset as u32, len: items.len() as u32, item: PhantomData }
    }

    fn extent(&mut self, offset: u64, bytes: &[u8]) -> Extent {
        let extent = Extent { offset, source: self.contents.len() as u64, len: bytes.len() as u64 };
        self.contents.extend_from_slice(bytes);
        self.maps_contents |= extent.is_worth_mapping();
        extent
    }
}

without_padding!(Plan, MemoryPlan, Extent, EntryPoint);
