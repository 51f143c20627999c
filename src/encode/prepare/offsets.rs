//! Moving a constant from an address into the offset of its access.
//!
//! ```text
//! load ((x & 255) + 4096)    =>    load offset=4096 (x & 255)
//! ```
//!
//! An `i32.add` wraps and an offset does not, so the range of the other operand must show that the sum cannot wrap.
//! It pays only if the addition goes, so every use of the sum must be such an address. Linear.

use cranelift_entity::{EntityRef, EntitySet};

use crate::analysis::{Cfg, Ranges};
use crate::ir::{Family, Function, Op, Substitution, Type, Value};

/// A load or a store whose address is `sum`, which is `base + addend`.
struct Candidate {
    access: Value,
    sum: Value,
    base: Value,
    addend: u64,
}

/// The function with the constants moved, unless there are none to move.
pub fn fold(function: &Function) -> Option<Function> {
    let mut candidates: Vec<Candidate> =
        function.instructions().filter_map(|inst| candidate(function, inst)).collect();
    if candidates.is_empty() {
        return None;
    }
    let ranges = Ranges::new(function, &Cfg::new(function));
    candidates.retain(|candidate| fits_32_bits(ranges[candidate.base].max() + candidate.addend));
    if candidates.is_empty() {
        return None;
    }
    let mut other_uses = function.use_counts();
    for candidate in &candidates {
        other_uses[candidate.sum.index()] -= 1;
    }
    candidates.retain(|candidate| other_uses[candidate.sum.index()] == 0);
    if candidates.is_empty() {
        return None;
    }

    let mut function = function.clone();
    let mut sums = EntitySet::new();
    for Candidate { access: inst, sum, base, addend } in candidates {
        let mut op = function.op(inst);
        if let Op::Load(access) | Op::Store(access) = &mut op {
            access.offset += addend;
        }
        function.set_op(inst, op);
        function.args_mut(inst)[0] = base;
        sums.insert(sum);
    }
    for data in function.blocks.values_mut() {
        data.insts.retain(|&inst| !sums.contains(inst));
    }
    function.compact(Substitution::default());
    Some(function)
}

fn candidate(function: &Function, inst: Value) -> Option<Candidate> {
    let (Op::Load(access) | Op::Store(access)) = function.op(inst) else { return None };
    let sum = function.args(inst)[0];
    let Some((Family::Add, &[base, addend])) = function.as_prim(sum) else { return None };
    let addend = function.constant(addend)?.unsigned();
    if function.ty(sum) != Type::I32 || !fits_32_bits(access.offset + addend) {
        return None;
    }
    Some(Candidate { access: inst, sum, base, addend })
}

fn fits_32_bits(number: u64) -> bool {
    u32::try_from(number).is_ok()
}
