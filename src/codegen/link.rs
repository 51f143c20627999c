//! Linking: routines and data to one image. Its text is the code, then constants, then jump tables.

use anyhow::{Result, ensure};
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use super::data::{Data, Target};
use super::image::{Address, Call, Export, Image, InstanceData, MemoryPlan, PositionStep, Relocation};
use super::machine::asm::{Code, DataOffset, RoutineId, Symbol};
use crate::ir::{Inlinings, Position};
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
    pub uses_collector: bool,
}

/// Where everything goes, as offsets in the image.
pub struct Placement {
    routines: PrimaryMap<RoutineId, u32>,
    code_len: usize,
    /// Routines share equal constants.
    constants: FxHashMap<u128, u32>,
    jump_tables_start: usize,
    data_start: u32,
}

impl Placement {
    pub fn new(units: &PrimaryMap<RoutineId, Unit>, data: &Data) -> Result<Placement> {
        let mut routines = PrimaryMap::with_capacity(units.len());
        let mut code_len: usize = 0;
        for Unit { code, .. } in units.values() {
            let start = code_len.next_multiple_of(code.alignment as usize);
            routines.push(start as u32);
            code_len = start + code.bytes.len();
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
        Ok(Placement { routines, code_len, constants, jump_tables_start, data_start: data_start as u32 })
    }

    pub fn routine(&self, routine: RoutineId) -> u32 {
        self.routines[routine]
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
    let Interface { instantiate, must_instantiate, exports, memories, tables, instance_data, uses_collector } =
        interface;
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
    for (id, Unit { code, name, index, popped }) in units {
        let start = placement.routine(id);
        add_code(&mut image, placement, start, &code);
        add_frames(&mut image.frames, start, &code.frames);
        add_frames(&mut image.exact_frames, start, &code.exact_frames);
        add_positions(&mut image.sites, start, &code.sites);
        add_positions(&mut image.positions, start, &code.positions);
        for &Handler { site, landing, tag } in &code.handlers {
            let tag = if tag == Handler::ANY { tag } else { placement.data_start + tag };
            image.handlers.push(Handler { site: start + site, landing: start + landing, tag });
        }
        image.routines.push(Routine { start, index, popped });
        image.names.push(name);
    }
    for (at, target) in data.pointers {
        image.relocations.push(Relocation { at: placement.data(at), target: placement.address(target) });
    }
    image
}

/// Puts a routine's code at `start`, adds its jump tables, and settles the addresses that it names.
fn add_code(image: &mut Image, placement: &Placement, start: u32, code: &Code) {
    let tables: Vec<u32> = code.jump_tables.iter().map(|table| add_jump_table(image, start, table)).collect();
    image.text[start as usize..][..code.bytes.len()].copy_from_slice(&code.bytes);
    for fixup in &code.fixups {
        let target = match fixup.symbol {
            Symbol::Routine(routine) => placement.routine(routine),
            Symbol::Data(offset) => placement.data(offset),
            Symbol::Constant(number) => placement.constants[&code.constants[number as usize]],
            Symbol::JumpTable(number) => tables[number as usize],
        };
        let at = start + fixup.at;
        if target >= image.jump_tables {
            image.far_displacements.push(at);
        }
        let field = image.text[at as usize..].first_chunk_mut().expect("a fixup has four bytes");
        *field = (i32::from_le_bytes(*field) + target as i32 - at as i32).to_le_bytes();
    }
}

/// Adds a table of places in the routine at `start`, and returns its offset.
fn add_jump_table(image: &mut Image, start: u32, table: &[u32]) -> u32 {
    let offset = image.text.len() as u32;
    for &target in table {
        let at = image.text.len() as u32;
        image.relocations.push(Relocation { at, target: Address::Image(start + target) });
        image.text.extend(0usize.to_le_bytes());
    }
    offset
}

fn add_positions(positions: &mut Vec<PositionStep>, start: u32, steps: &[(u32, Position)]) {
    positions
        .extend(steps.iter().map(|&(offset, position)| PositionStep { start: start + offset, position }));
}

/// Adds the steps of the routine at `start`, leaving out those that change nothing or cover no code.
fn add_frames(frames: &mut Vec<FrameStep>, start: u32, steps: &[FrameStep]) {
    for step in [FrameStep { start: 0, depth: 0 }].iter().chain(steps) {
        let step = FrameStep { start: start + step.start, ..*step };
        frames.pop_if(|last| last.start == step.start);
        if frames.last().map_or(0, |last| last.depth) != step.depth {
            frames.push(step);
        }
    }
}
