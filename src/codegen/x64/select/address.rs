//! Addresses, and the loads and stores of linear memory and globals that use them.
//!
//! Each address lands in its memory's reservation, where whatever is out of bounds faults. So an access
//! is never widened, narrowed or split. Only a 64-bit address needs a check to make sure of that.
//!
//! With the memory at `FIXED_BASE`, the address-size prefix makes the processor wrap a sum at 32 bits just
//! as `i32.add` does. The sums that pass 2^32 only by adding the base land below the memory, and fault.
//! A static offset must not wrap, so it joins such a sum only where it provably cannot. A hosted instance has the
//! same forms, with the base in a segment register, which the processor adds after the wrapping.

use std::mem::offset_of;

use smallvec::{SmallVec, smallvec};

use super::draft::{Source, op};
use super::{Selector, size_of_type};
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Class, Mem};
use crate::codegen::machine::convention::class_of;
use crate::codegen::mir::VReg;
use crate::ir::{Access, Family, MemoryId, Op, Type, Value};
use crate::runtime::abi::{MAX_MEMORY_LEN, MAX_UNCHECKED_OFFSET, Memory, Trap};

/// How many operators one address may take in.
const MAX_STEPS: usize = 6;
/// An address has a base and an index.
const MAX_TERMS: usize = 2;

impl Selector<'_> {
    /// `root` as `base + (index << shift) + displacement`, modulo 2^`size`. The caller has decided that
    /// `root` itself is worth taking apart.
    pub(super) fn sum(&self, root: Value, size: Size) -> Mem<Value> {
        let mut terms: SmallVec<[Value; 2]> = smallvec![root];
        let mut constant = 0i64;
        'steps: for _ in 0..MAX_STEPS {
            for (place, &term) in terms.iter().enumerate() {
                let Some((parts, addend)) = self.addends(term, size, term == root) else { continue };
                let total = constant.wrapping_add(addend);
                let fits_registers = terms.len() - 1 + parts.len() <= MAX_TERMS;
                let fits_displacement = size == Size::B32 || i32::try_from(total).is_ok();
                if fits_registers && fits_displacement {
                    terms.remove(place);
                    terms.insert_from_slice(place, parts);
                    constant = total;
                    continue 'steps;
                }
            }
            break;
        }

        let mut sum = Mem::absolute(constant as i32);
        for (place, &term) in terms.iter().enumerate() {
            if let Some((index, shift)) = self.scaled(term) {
                terms.remove(place);
                return Mem { base: terms.first().copied(), index: Some(index), shift, ..sum };
            }
        }
        sum.base = terms.first().copied();
        sum.index = terms.get(1).copied();
        sum
    }

    /// The values and the constant that add up to `term`, if it is better not to compute it.
    fn addends(&self, term: Value, size: Size, is_root: bool) -> Option<(&[Value], i64)> {
        if let Some(constant) = self.function.int(term) {
            return Some((&[], constant));
        }
        if !is_root && !self.facts.has_one_use(term) {
            return None;
        }
        let (family, args) = self.function.as_prim(term)?;
        match (family, self.function.int(args[args.len() - 1])) {
            (Family::Wrap | Family::ExtendU | Family::ExtendS, _) if size == Size::B32 => Some((args, 0)),
            (Family::Add, Some(constant)) => Some((&args[..1], constant)),
            (Family::Sub, Some(constant)) => Some((&args[..1], constant.wrapping_neg())),
            // From another block this would keep two registers live in place of one.
            (Family::Add, None) if self.is_near(term) => Some((args, 0)),
            _ => None,
        }
    }

    fn scaled(&self, term: Value) -> Option<(Value, u8)> {
        let (Family::Shl, &[index, count]) = self.function.as_prim(term)? else { return None };
        let shift @ 1..=3 = self.function.int(count)? else { return None };
        if self.facts.has_one_use(term) || self.is_near(term) { Some((index, shift as u8)) } else { None }
    }

    pub(super) fn in_registers(&mut self, sum: Mem<Value>) -> Mem<VReg> {
        sum.over(sum.base.map(|base| self.low(base)), sum.index.map(|index| self.low(index)))
    }

    /// The place of byte `address + offset` of `memory`.
    pub(super) fn address(&mut self, memory: MemoryId, address: Value, offset: u64) -> Mem<VReg> {
        let takes_sum =
            self.facts.is_only_an_address(address) && self.facts.adds_without_carry(address, offset);
        if takes_sum
            && let Some(start) = self.layout.start_of::<VReg>(memory)
            && self.function.constant(address).is_none()
        {
            let sum = self.sum(address, Size::B32);
            if sum.base != Some(address) {
                let displacement =
                    sum.displacement.wrapping_add(offset as i32).wrapping_add(start.displacement);
                return Mem { displacement, wraps: true, segment: start.segment, ..self.in_registers(sum) };
            }
        }
        self.unwrapped_address(memory, address, offset)
    }

    /// As `address`, in 64-bit arithmetic.
    pub(super) fn unwrapped_address(&mut self, memory: MemoryId, address: Value, offset: u64) -> Mem<VReg> {
        // A greater offset is just as far out of bounds, and could wrap.
        let offset = offset.min(MAX_MEMORY_LEN);
        if self.facts.bound(address).saturating_add(offset) > u64::from(u32::MAX) + MAX_UNCHECKED_OFFSET {
            let mut checked = self.reg(address);
            self.check_in_bounds(memory, checked);
            if offset > MAX_UNCHECKED_OFFSET {
                checked = self.with_constant(Alu::Add, Size::B64, checked, offset as i64);
                self.check_in_bounds(memory, checked);
            }
        }
        self.unchecked_address(memory, address, offset)
    }

    fn check_in_bounds(&mut self, memory: MemoryId, address: VReg) {
        op(Alu::Cmp.to_reg().wide()).reg(address).rm(self.memory_len(memory)).run(self);
        self.trap_if(Cc::AboveOrEqual, Trap::MemoryOutOfBounds);
    }

    /// As `unwrapped_address`, for a sum that is known to lie in the reservation.
    pub(super) fn unchecked_address(&mut self, memory: MemoryId, address: Value, offset: u64) -> Mem<VReg> {
        let known = self.function.constant(address).map(|address| address.unsigned().min(MAX_MEMORY_LEN));
        let start = self.layout.start_of(memory);
        let displacement = known.unwrap_or(0) + offset + start.map_or(0, |start| start.displacement as u64);
        let mut variable = if known.is_none() { Some(self.reg(address)) } else { None };
        let displacement = match i32::try_from(displacement) {
            Ok(displacement) => displacement,
            Err(_) => {
                let constant = self.constant(Class::Gpr, displacement.into());
                variable = Some(match variable {
                    Some(variable) => op(LEA.wide()).rm(Mem::indexed(variable, constant, 0)).gpr(self),
                    None => constant,
                });
                0
            }
        };
        match start {
            Some(start) => Mem { base: variable, displacement, ..start },
            None => Mem { index: variable, ..Mem::at(self.base(memory), displacement) },
        }
    }

    /// A pointer to byte `address` of `memory`, which is known to lie in the reservation.
    pub(super) fn pointer_into(&mut self, memory: MemoryId, address: Value) -> VReg {
        let place = self.unchecked_address(memory, address, 0);
        if place.segment.is_none() {
            return op(LEA.wide()).rm(place).gpr(self);
        }
        let base = self.record(self.layout.memories[memory]).plus(offset_of!(Memory, base));
        let base = op(MOV.wide()).rm(base).gpr(self);
        op(LEA.wide()).rm(Mem { index: place.base, ..Mem::at(base, place.displacement) }).gpr(self)
    }

    /// The register with the address of `memory`, which the entry loads.
    fn base(&mut self, memory: MemoryId) -> VReg {
        if let Some(&(_, base)) = self.bases.iter().find(|&&(other, _)| other == memory) {
            return base;
        }
        let base = self.temporary(Class::Gpr);
        self.bases.push((memory, base));
        base
    }

    /// What a load or store, of memory or a global, accesses.
    fn place(&mut self, inst: Value) -> Mem<VReg> {
        match self.function.op(inst) {
            Op::Load(access) | Op::Store(access) => {
                self.address(access.memory, self.function.args(inst)[0], access.offset)
            }
            Op::GlobalGet(global) | Op::GlobalSet(global) => self.record(self.layout.globals[global]),
            op => unreachable!("{op:?} is no access"),
        }
    }

    /// How many bits a load or store, of memory or a global, accesses.
    fn accessed_bits(&self, inst: Value) -> Option<u32> {
        match self.function.op(inst) {
            Op::Load(access) | Op::Store(access) => Some(u32::from(access.bytes) * 8),
            Op::GlobalGet(global) | Op::GlobalSet(global) => Some(self.module.globals[global].ty.bits()),
            _ => None,
        }
    }

    /// The width of `value`, if it is a load that the present instruction can do in its stead.
    pub(super) fn absorbable_bits(&self, value: Value) -> Option<u32> {
        let can_move_here = self.facts.epoch(value) == self.epoch;
        if can_move_here && self.facts.has_one_use(value) { self.accessed_bits(value) } else { None }
    }

    /// The operand that does the work of an absorbable load.
    pub(super) fn absorb(&mut self, load: Value) -> Source {
        self.absorbed.insert(load);
        let position = self.function.position(load);
        Source::Load(self.at(position, |this| this.place(load)), position)
    }

    pub(super) fn is_signed_load(&self, value: Value) -> bool {
        matches!(self.function.op(value), Op::Load(Access { signed: true, .. }))
    }

    pub(super) fn load(&mut self, inst: Value) -> VReg {
        let bits = self.accessed_bits(inst).expect("it is a load");
        let place = self.place(inst);
        self.load_from(place, self.function.ty(inst), bits, self.is_signed_load(inst))
    }

    pub(super) fn load_from(&mut self, place: Mem<VReg>, ty: Type, bits: u32, signed: bool) -> VReg {
        if class_of(ty) == Class::Xmm {
            return op(if bits >= 128 { VMOVUPS } else { VMOVUPS.float(bits, false) }).rm(place).xmm(self);
        }
        op(extension(Size::of_bits(bits), size_of_type(ty), signed)).rm(place).gpr(self)
    }

    pub(super) fn store(&mut self, inst: Value) {
        let bits = self.accessed_bits(inst).expect("it is a store");
        let value = *self.function.args(inst).last().expect("a store has a value");
        if self.modify_in_place(inst, value, bits) {
            return;
        }
        let place = self.place(inst);
        match self.function.constant(value) {
            Some(constant) => self.store_constant(place, constant.bits(), bits),
            None => {
                let value = self.low(value);
                self.store_to(place, value, bits);
            }
        }
    }

    pub(super) fn store_constant(&mut self, place: Mem<VReg>, value: u128, bits: u32) {
        if bits <= 32 || bits == 64 && i32::try_from(value as i64).is_ok() {
            return op(MOV_IMM.sized(Size::of_bits(bits))).rm(place).imm(value as i32).run(self);
        }
        let value = self.constant(if bits == 64 { Class::Gpr } else { Class::Xmm }, value);
        self.store_to(place, value, bits);
    }

    pub(super) fn store_to(&mut self, place: Mem<VReg>, value: VReg, bits: u32) {
        let opcode = match self.mir.vregs[value].class() {
            Class::Gpr => MOV_STORE.sized(Size::of_bits(bits)),
            Class::Xmm if bits >= 128 => VMOVUPS_STORE,
            Class::Xmm => VMOVUPS_STORE.float(bits, false),
        };
        op(opcode).reg(value).rm(place).run(self);
    }

    /// `store p, (load p) op x` => `op [p], x`
    fn modify_in_place(&mut self, store: Value, value: Value, bits: u32) -> bool {
        let function = self.function;
        let Some((family, &[a, b])) = self.as_private_prim(value) else { return false };
        let Some(alu) = super::integer::alu(family) else { return false };
        if !function.ty(value).is_integer() {
            return false;
        }
        let can_absorb = |load| self.absorbable_bits(load) == Some(bits) && self.reads_place_of(load, store);
        let (load, other) = if can_absorb(a) {
            (a, b)
        } else if can_absorb(b) && family != Family::Sub {
            (b, a)
        } else {
            return false;
        };
        let (size, place) = (Size::of_bits(bits), self.absorb(load));
        match self.imm(other) {
            Some(imm) => op(alu.imm().sized(size)).rm(place).imm(imm).run(self),
            None => op(alu.to_rm().sized(size)).reg(self.low(other)).rm(place).run(self),
        }
        true
    }

    /// Whether `load` reads exactly the bytes that `store` writes.
    fn reads_place_of(&self, load: Value, store: Value) -> bool {
        let function = self.function;
        match (function.op(load), function.op(store)) {
            (Op::Load(read), Op::Store(written)) => {
                Access { signed: false, ..read } == written
                    && function.args(load)[0] == function.args(store)[0]
            }
            (Op::GlobalGet(read), Op::GlobalSet(written)) => read == written,
            _ => false,
        }
    }
}
