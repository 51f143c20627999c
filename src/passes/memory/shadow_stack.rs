//! Under `--assume c-memory`, turns the slots of a private stack frame into SSA values.
//!
//! A frame is private if its address is used only for loads and stores at constant offsets, and to move the
//! stack pointer. One escaping address gives away the whole frame, since nothing says where its objects
//! begin and end. In well-defined C nothing else can reach a private frame, not even another thread, and
//! nothing reads a slot before writing it. A frame with no slot left is not allocated.
//!
//! A budget bounds the number of slots times the number of blocks.

use rustc_hash::FxHashMap;

use crate::analysis::{Addresses, CMemory, Cfg, Site};
use crate::ir::*;
use crate::passes::edit::extract_bits;
use crate::passes::edit::ssa_repair::{Variables, WorkBudget};
use crate::passes::{Context, Remark, edit};

pub fn run(program: &mut Program, context: &Context) {
    let Some(pointer) = CMemory::new(program).and_then(|promise| promise.stack_pointer()) else { return };
    program.transform_functions(|module, id, function| {
        let cfg = Cfg::new(function);
        let Some(uses) = private_frame(function, &cfg, pointer) else { return };
        let mut budget = WorkBudget::new(function);
        let mut slots = vec![];
        let mut needs_frame = false;
        for uses in overlapping(uses) {
            match Slot::new(function, uses) {
                Some(slot) if budget.try_spend(1) => slots.push(slot),
                _ => needs_frame = true,
            }
        }
        if slots.is_empty() {
            return;
        }
        context.note(module, id, || Remark::Promoted { slots: slots.len() });
        // A handler of exceptions sets the pointer to undo what its callees did.
        if !needs_frame && !function.has_call_suffixes() {
            edit::retain_insts(function, |function, inst| function.op(inst) != Op::GlobalSet(pointer));
        }
        promote(function, &cfg, &slots);
    });
}

/// A load or store in the frame.
#[derive(Clone, Copy)]
struct Use {
    site: Site,
    access: Access,
    /// From the stack pointer on entry, and so negative.
    start: i64,
}

impl Use {
    fn end(self) -> i64 {
        self.start + i64::from(self.access.bytes)
    }

    fn ty(self, function: &Function) -> Type {
        function.ty(function.accessed_value(self.site.inst))
    }

    /// The value that it writes, if it is a store.
    fn stored(self, function: &Function) -> Option<Value> {
        let Op::Store(_) = function.op(self.site.inst) else { return None };
        Some(function.accessed_value(self.site.inst))
    }
}

/// The function's read of the stack pointer, if it has just one, and that is in its first block.
fn frame_top(function: &Function, pointer: GlobalId) -> Option<Value> {
    let mut reads = function.instructions().filter(|&inst| function.op(inst) == Op::GlobalGet(pointer));
    match (reads.next(), reads.next()) {
        (Some(top), None) if function.blocks[Block::ENTRY].insts.contains(&top) => Some(top),
        _ => None,
    }
}

/// The accesses to the function's frame, if it has one and nothing else sees its address.
fn private_frame(function: &Function, cfg: &Cfg, pointer: GlobalId) -> Option<Vec<Use>> {
    let top = frame_top(function, pointer)?;
    let addresses = Addresses::new(function, cfg);
    let in_frame = |value: Value| addresses.as_sum(value).base == top;
    let mut uses = vec![];
    for (block, data) in function.blocks.iter() {
        for &inst in &data.insts {
            let gives_frame_away = match (function.op(inst), function.args(inst)) {
                // A pointer that moves by an amount that varies makes a frame of unknown extent.
                (Op::GlobalSet(global), &[value]) if global == pointer => !in_frame(value),
                (Op::Load(access) | Op::Store(access), &[address, ref stored @ ..]) if in_frame(address) => {
                    let start = i64::from(addresses.as_sum(address).addend as i32) + access.offset as i64;
                    uses.push(Use { site: Site { block, inst }, access, start });
                    stored.iter().copied().any(in_frame)
                }
                // Adding a constant only makes another address in the frame.
                _ if in_frame(inst) => false,
                (_, args) => args.iter().copied().any(in_frame),
            };
            if gives_frame_away {
                return None;
            }
        }
        if function.exit_uses(block).any(in_frame) {
            return None;
        }
    }
    let reaches_into_caller = uses.iter().any(|slot_use| slot_use.end() > 0);
    if reaches_into_caller { None } else { Some(uses) }
}

/// Sorts `uses` by address, and splits them wherever none overlaps the next.
fn overlapping(mut uses: Vec<Use>) -> Vec<Vec<Use>> {
    uses.sort_by_key(|slot_use| slot_use.start);
    let mut sets: Vec<Vec<Use>> = vec![];
    let mut end = i64::MIN;
    for next in uses {
        match sets.last_mut() {
            Some(set) if next.start < end => set.push(next),
            _ => sets.push(vec![next]),
        }
        end = end.max(next.end());
    }
    sets
}

/// Bytes of the frame that can be one variable.
struct Slot {
    ty: Type,
    start: i64,
    /// In the order of their instructions.
    uses: Vec<Use>,
}

impl Slot {
    /// None unless every store writes all the bytes, with one type, and every load can be computed from that.
    fn new(function: &Function, mut uses: Vec<Use>) -> Option<Slot> {
        let model = *uses.iter().find(|slot_use| slot_use.stored(function).is_some())?;
        let ty = model.ty(function);
        for &other in &uses {
            if other.start == model.start && other.end() == model.end() && other.ty(function) == ty {
                continue;
            }
            let is_within = model.start <= other.start && other.end() <= model.end();
            let are_scalars = ty != Type::V128 && other.ty(function) != Type::V128;
            if other.stored(function).is_some() || !is_within || !are_scalars {
                return None;
            }
        }
        uses.sort_by_key(|slot_use| slot_use.site.inst);
        Some(Slot { ty, start: model.start, uses })
    }

    /// What `load` yields when the slot holds `whole`. The instructions that this takes go to `insts`.
    fn read(&self, function: &mut Function, load: Use, whole: Value, insts: &mut Vec<Value>) -> Value {
        let ty = load.ty(function);
        if ty == self.ty && u32::from(load.access.bytes) * 8 == ty.bits() {
            return whole;
        }
        function.current_position = function.position(load.site.inst);
        let shift = (load.start - self.start) as u32;
        extract_bits::extract(function, whole, shift, load.access, ty, |inst| insts.push(inst))
    }
}

fn promote(function: &mut Function, cfg: &Cfg, slots: &[Slot]) {
    let mut variables = Variables::new(cfg);
    let mut substitution = Substitution::default();
    // The instructions that take the place of each load and store.
    let mut replacements: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    for slot in slots {
        let stores = slot.uses.iter().filter_map(|each| Some((each.site.block, each.stored(function)?)));
        variables.begin(slot.ty, stores);
        for in_block in slot.uses.chunk_by(|a, b| a.site.block == b.site.block) {
            let mut held = None;
            for &slot_use in in_block {
                let insts = replacements.entry(slot_use.site.inst).or_default();
                if let Some(value) = slot_use.stored(function) {
                    held = Some(value);
                    continue;
                }
                let whole = *held.get_or_insert_with(|| variables.at_start(function, slot_use.site.block));
                substitution.replace(slot_use.site.inst, slot.read(function, slot_use, whole, insts));
            }
        }
    }
    variables.finish(function);
    for data in function.blocks.values_mut() {
        for inst in std::mem::take(&mut data.insts) {
            match replacements.get(&inst) {
                Some(insts) => data.insts.extend(insts),
                None => data.insts.push(inst),
            }
        }
    }
    function.compact(substitution);
}
