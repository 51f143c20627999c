//! Under `--assume c-memory`, turns the slots of a private stack frame into SSA values.
//!
//! A frame is private if its address is used only for loads and stores at constant offsets, and to move the
//! stack pointer. One escaping address gives away the whole frame, since nothing says where its objects
//! begin and end. In well-defined C nothing else can reach a private frame, and nothing reads a slot before
//! writing it. A frame with no slot left is not allocated.
//!
//! A budget bounds the number of slots times the number of blocks.

use cranelift_entity::EntityRef;

use crate::analysis::{Addresses, CMemory, Cfg, Site};
use crate::ir::*;
use crate::passes::edit::extract_bits;
use crate::passes::edit::ssa_repair::{Variables, WorkBudget};
use crate::passes::{Context, Remark, edit};

pub fn run(program: &mut Program, context: &Context) {
    let Some(pointer) = CMemory::stack_pointer(&program.module).filter(|_| program.promises.c_memory) else {
        return;
    };
    program.transform_functions(|module, id, function| {
        let cfg = Cfg::new(function);
        let Some(mut uses) = private_frame(function, &cfg, pointer) else { return };
        uses.sort_by_key(|slot_use| slot_use.start);
        let mut slots = overlapping(&mut uses);
        let count = slots.len();
        let mut budget = WorkBudget::new(function);
        slots.retain(|slot| slot_type(function, slot).is_some() && budget.try_spend(1));
        if !slots.is_empty() {
            context.note(module, id, || Remark::Promoted { slots: slots.len() });
            // A handler of exceptions sets the pointer to undo what its callees did.
            if slots.len() == count && !function.has_call_suffixes() {
                edit::retain_insts(function, |function, inst| function.op(inst) != Op::GlobalSet(pointer));
            }
            promote(function, &cfg, slots);
        }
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
}

/// The accesses to the function's frame, if it has one and nothing else sees its address.
fn private_frame(function: &Function, cfg: &Cfg, pointer: GlobalId) -> Option<Vec<Use>> {
    let mut reads = function.instructions().filter(|&inst| function.op(inst) == Op::GlobalGet(pointer));
    let top = reads
        .next()
        .filter(|top| reads.next().is_none() && function.blocks[Block::ENTRY].insts.contains(top))?;
    let addresses = Addresses::new(function, cfg);
    let in_frame = |value: Value| addresses.split(value).0 == top;
    let mut uses = vec![];
    for (block, data) in function.blocks.iter() {
        for &inst in &data.insts {
            let seen = match (function.op(inst), function.args(inst)) {
                (Op::GlobalSet(global), &[value]) if global == pointer => {
                    in_frame(value).then_some(&[][..])?
                }
                (Op::Load(access) | Op::Store(access), [address, stored @ ..]) if in_frame(*address) => {
                    let start = i64::from(addresses.split(*address).1 as i32) + access.offset as i64;
                    uses.push(Use { site: Site { block, inst }, access, start });
                    stored
                }
                _ if in_frame(inst) => &[],
                (_, args) => args,
            };
            if seen.iter().copied().any(in_frame) {
                return None;
            }
        }
        if function.exit_uses(block).any(in_frame) {
            return None;
        }
    }
    uses.iter().all(|slot_use| slot_use.end() <= 0).then_some(uses)
}

/// Splits `uses`, which are sorted by their start, wherever none overlaps the next.
fn overlapping(mut uses: &mut [Use]) -> Vec<&mut [Use]> {
    let mut slots = vec![];
    while let Some(first) = uses.first() {
        let mut end = first.end();
        let count = uses
            .iter()
            .take_while(|next| (next.start < end).then(|| end = end.max(next.end())).is_some())
            .count();
        slots.extend(uses.split_off_mut(..count));
    }
    slots
}

/// The type of the slot, if every store writes all of it with that type, and every load can be computed.
fn slot_type(function: &Function, slot: &[Use]) -> Option<Type> {
    let ty = |slot_use: &Use| function.ty(function.accessed_value(slot_use.site.inst));
    let is_store = |slot_use: &&Use| matches!(function.op(slot_use.site.inst), Op::Store(_));
    let store = slot.iter().find(is_store)?;
    let is_like_store =
        |other: &Use| (other.start, other.end(), ty(other)) == (store.start, store.end(), ty(store));
    let is_part = |load: &Use| {
        store.start <= load.start
            && load.end() <= store.end()
            && ty(load) != Type::V128
            && ty(store) != Type::V128
    };
    slot.iter().all(|other| is_like_store(other) || !is_store(&other) && is_part(other)).then(|| ty(store))
}

fn promote(function: &mut Function, cfg: &Cfg, slots: Vec<&mut [Use]>) {
    let (mut variables, mut substitution) = (Variables::new(cfg), Substitution::default());
    let mut replacements: Vec<Option<Vec<Value>>> = vec![None; function.value_count()];
    for slot in slots {
        let (ty, start) = (slot_type(function, slot).expect("the slot was checked"), slot[0].start);
        slot.sort_by_key(|slot_use| slot_use.site.inst);
        let stored =
            |function: &Function, inst| Some(function.accessed_value(inst)).filter(|&value| value != inst);
        variables.begin(
            ty,
            slot.iter().filter_map(|each| Some((each.site.block, stored(function, each.site.inst)?))),
        );
        for uses in slot.chunk_by(|a, b| a.site.block == b.site.block) {
            let mut held = None;
            for &Use { site: Site { block, inst }, access, start: first } in uses {
                let replacement = replacements[inst.index()].insert(vec![]);
                if let Some(value) = stored(function, inst) {
                    held = Some(value);
                    continue;
                }
                let mut value = *held.get_or_insert_with(|| variables.at_start(function, block));
                let loaded = function.ty(inst);
                if loaded != ty || u32::from(access.bytes) * 8 != ty.bits() {
                    function.current_position = function.position(inst);
                    value = extract_bits::extract(
                        function,
                        value,
                        (first - start) as u32,
                        access,
                        loaded,
                        |new| replacement.push(new),
                    );
                }
                substitution.replace(inst, value);
            }
        }
    }
    variables.finish(function);
    for data in function.blocks.values_mut() {
        let replaced = |inst: &Value| replacements[inst.index()].take().unwrap_or_else(|| vec![*inst]);
        data.insts = data.insts.iter().flat_map(replaced).collect();
    }
    function.compact(substitution);
}
