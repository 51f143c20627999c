//! Linking: routines and data to one image. Its text is the code, then constants, then jump tables.
//!
//! A routine may have a cold part. Those come after all the other code, and in the image each is a routine of its own.

use std::ops::Range;

use anyhow::{Result, ensure};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use super::data::{Data, Target};
use super::image::{
    Address, Call, Counters, Export, Image, InstanceData, MemoryPlan, PositionStep, Relocation,
};
use super::machine::asm::{Code, DataOffset, RoutineId, Symbol};
use crate::ir::Inlinings;
use crate::runtime::abi::{FrameStep, Handler, Root, Routine};

/// The data starts on a page of its own, since only it is writable.
const HOST_PAGE: usize = 4096;
/// `int3`
const PADDING: u8 = 0xcc;
const CONSTANT_BYTES: usize = size_of::<u128>();

/// A routine with all that an image says about it.
pub struct Unit {
    pub code: Code,
    pub name: String,
    /// As in [`Routine`].
    pub index: u32,
    pub popped: u32,
}

/// The fields of an [`Image`] that tell a loader what is in it.
pub struct Interface {
    pub instantiate: Call,
    pub must_instantiate: bool,
    pub exports: Vec<Export>,
    pub memories: Vec<MemoryPlan>,
    pub tables: Vec<u32>,
    pub instance_data: Option<InstanceData>,
    pub counters: Counters,
    pub uses_collector: bool,
}

/// Some bytes of a routine's code that stay together, and where they go.
struct Part {
    routine: RoutineId,
    bytes: Range<u32>,
    start: u32,
}

impl Part {
    /// The offset in the image of the byte at `offset` of the routine.
    fn place(&self, offset: u32) -> u32 {
        self.start + offset - self.bytes.start
    }

    /// Those of a routine's `steps` that hold in this part, with their offsets in the image.
    fn steps<T: Copy>(&self, steps: &[(u32, T)]) -> impl Iterator<Item = (u32, T)> {
        let first = steps.partition_point(|&(offset, _)| offset <= self.bytes.start).saturating_sub(1);
        let own = steps[first..].iter().take_while(|&&(offset, _)| offset < self.bytes.end);
        own.map(|&(offset, value)| (self.place(offset.max(self.bytes.start)), value))
    }
}

/// Where everything goes, as offsets in the image.
pub struct Placement {
    /// In the order of their addresses.
    parts: Vec<Part>,
    routines: SecondaryMap<RoutineId, u32>,
    cold_parts: SecondaryMap<RoutineId, u32>,
    code_len: usize,
    /// Routines share equal constants.
    constants: FxHashMap<u128, u32>,
    jump_tables_start: usize,
    data_start: u32,
}

impl Placement {
    /// The routines go in this `order`.
    pub fn new(units: &PrimaryMap<RoutineId, Unit>, order: &[RoutineId], data: &Data) -> Result<Placement> {
        let mut parts = Vec::with_capacity(units.len());
        let (mut routines, mut cold_parts) = (SecondaryMap::new(), SecondaryMap::new());
        let mut code_len: usize = 0;
        for &routine in order {
            let code = &units[routine].code;
            code_len = code_len.next_multiple_of(code.alignment as usize);
            routines[routine] = code_len as u32;
            parts.push(Part { routine, bytes: 0..code.hot_len, start: code_len as u32 });
            code_len += code.hot_len as usize;
        }
        for &routine in order {
            let bytes = units[routine].code.hot_len..units[routine].code.bytes.len() as u32;
            if !bytes.is_empty() {
                cold_parts[routine] = code_len as u32;
                parts.push(Part { routine, bytes: bytes.clone(), start: code_len as u32 });
                code_len += bytes.len();
            }
        }

        let mut end = code_len.next_multiple_of(CONSTANT_BYTES);
        let mut constants = FxHashMap::default();
        for &bits in units.values().flat_map(|unit| &unit.code.constants) {
            constants.entry(bits).or_insert_with(|| {
                end += CONSTANT_BYTES;
                (end - CONSTANT_BYTES) as u32
            });
        }
        let jump_tables_start = end;
        for table in units.values().flat_map(|unit| &unit.code.jump_tables) {
            end += table.len() * size_of::<usize>();
        }

        let data_start = end.next_multiple_of(HOST_PAGE);
        ensure!(
            i32::try_from(data_start + data.len).is_ok(),
            "its code and data take more than the limit of 2 GiB"
        );
        Ok(Placement {
            parts,
            routines,
            cold_parts,
            code_len,
            constants,
            jump_tables_start,
            data_start: data_start as u32,
        })
    }

    pub fn routine(&self, routine: RoutineId) -> u32 {
        self.routines[routine]
    }

    /// Where the byte at `offset` of a routine's `code` is.
    fn within(&self, routine: RoutineId, code: &Code, offset: u32) -> u32 {
        if offset < code.hot_len {
            self.routines[routine] + offset
        } else {
            self.cold_parts[routine] + offset - code.hot_len
        }
    }

    pub fn data(&self, offset: DataOffset) -> u32 {
        self.data_start + offset.as_u32()
    }

    fn address(&self, target: Target) -> Address {
        match target {
            Target::Routine(routine) => Address::Image(self.routine(routine)),
            Target::Data(offset) => Address::Image(self.data(offset)),
            Target::Import(import) => Address::Import(import),
            Target::Helper(helper) => Address::Helper(helper),
            Target::Execution => Address::Execution,
        }
    }
}

pub fn link(
    units: PrimaryMap<RoutineId, Unit>,
    data: Data,
    placement: &Placement,
    interface: Interface,
    inlinings: Inlinings,
) -> Image {
    let Interface {
        instantiate,
        must_instantiate,
        exports,
        memories,
        tables,
        instance_data,
        counters,
        uses_collector,
    } = interface;
    let in_image = |&root: &Root| Root { record: placement.data_start + root.record, ..root };
    let mut image = Image {
        text: vec![PADDING; placement.jump_tables_start],
        code_len: placement.code_len as u32,
        jump_tables: placement.jump_tables_start as u32,
        far_displacements: vec![],
        data_offset: placement.data_start,
        data: data.bytes,
        len: placement.data_start + data.len as u32,
        relocations: Vec::with_capacity(data.pointers.len()),
        memories,
        tables,
        instance_data,
        counters,
        instantiate,
        must_instantiate,
        exports,
        routines: Vec::with_capacity(units.len()),
        names: Vec::with_capacity(units.len()),
        frames: vec![],
        exact_frames: vec![],
        sites: vec![],
        positions: vec![],
        inlinings,
        handlers: vec![],
        roots: data.roots.iter().map(in_image).collect(),
        uses_collector,
        shapes: data.shapes,
    };
    for (bits, &offset) in &placement.constants {
        image.text[offset as usize..][..CONSTANT_BYTES].copy_from_slice(&bits.to_le_bytes());
    }
    for part in &placement.parts {
        add_part(&mut image, placement, part, &units[part.routine]);
    }
    for (routine, unit) in &units {
        resolve_addresses(&mut image, placement, routine, &unit.code);
    }
    for (at, target) in data.pointers {
        image.relocations.push(Relocation { at: placement.data(at), target: placement.address(target) });
    }
    image
}

/// Adds the part's bytes, and what the image's tables say of them.
fn add_part(image: &mut Image, placement: &Placement, part: &Part, unit: &Unit) {
    let Unit { code, name, index, popped } = unit;
    let bytes = &code.bytes[part.bytes.start as usize..part.bytes.end as usize];
    image.text[part.start as usize..][..bytes.len()].copy_from_slice(bytes);
    add_frames(&mut image.frames, part, &code.frames);
    add_frames(&mut image.exact_frames, part, &code.exact_frames);
    let position_step = |(start, position)| PositionStep { start, position };
    image.sites.extend(part.steps(&code.sites).map(position_step));
    image.positions.extend(part.steps(&code.positions).map(position_step));
    for &Handler { site, landing, tag } in &code.handlers {
        // A site is the address after its call.
        if part.bytes.contains(&(site - 1)) {
            let tag = if tag == Handler::ANY { tag } else { placement.data_start + tag };
            let landing = placement.within(part.routine, code, landing);
            image.handlers.push(Handler { site: part.place(site), landing, tag });
        }
    }
    image.routines.push(Routine { start: part.start, index: *index, popped: *popped });
    image.names.push(if part.bytes.start == 0 { name.clone() } else { format!("{name}.cold") });
}

/// Adds a routine's jump tables, and settles the addresses that its code names.
fn resolve_addresses(image: &mut Image, placement: &Placement, routine: RoutineId, code: &Code) {
    let place = |offset| placement.within(routine, code, offset);
    let mut tables = vec![];
    for table in &code.jump_tables {
        tables.push(add_jump_table(image, table.iter().copied().map(place)));
    }
    for fixup in &code.fixups {
        let target = match fixup.symbol {
            Symbol::Routine(routine) => placement.routine(routine),
            Symbol::OtherPart(offset) => place(offset),
            Symbol::Data(offset) => placement.data(offset),
            Symbol::Constant(number) => placement.constants[&code.constants[number as usize]],
            Symbol::JumpTable(number) => tables[number as usize],
        };
        let at = place(fixup.at);
        if target >= image.jump_tables {
            image.far_displacements.push(at);
        }
        let field = image.text[at as usize..].first_chunk_mut().expect("a fixup has four bytes");
        *field = (i32::from_le_bytes(*field) + target as i32 - at as i32).to_le_bytes();
    }
}

/// Adds a table of these offsets in the image, and returns its own.
fn add_jump_table(image: &mut Image, targets: impl Iterator<Item = u32>) -> u32 {
    let offset = image.text.len() as u32;
    for target in targets {
        let at = image.text.len() as u32;
        image.relocations.push(Relocation { at, target: Address::Image(target) });
        image.text.extend(0usize.to_le_bytes());
    }
    offset
}

/// Adds the steps of a part, leaving out those that change nothing or cover no code.
fn add_frames(frames: &mut Vec<FrameStep>, part: &Part, depths: &[(u32, u32)]) {
    for (start, depth) in [(part.start, 0)].into_iter().chain(part.steps(depths)) {
        frames.pop_if(|last| last.start == start);
        if frames.last().map_or(0, |last| last.depth) != depth {
            frames.push(FrameStep { start, depth });
        }
    }
}
