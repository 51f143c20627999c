//! The encoder: one instruction to its bytes, in the shortest form of its opcode.

use super::opcodes::{Form, Length, Opcode};
use super::reg::Reg;
use super::symbol::Symbol;
use crate::runtime::abi::{ADDRESS_SIZE_PREFIX, Control};

/// The `shift` of an index into an array of pointers.
pub const POINTER_SHIFT: u8 = size_of::<usize>().ilog2() as u8;

const FS_PREFIX: u8 = 0x64;
const GS_PREFIX: u8 = 0x65;
const LOCK_PREFIX: u8 = 0xf0;
const REX: u8 = 0x40;
const VEX_2_BYTES: u8 = 0xc5;
const VEX_3_BYTES: u8 = 0xc4;
/// The escape bytes of each opcode map.
const ESCAPES: [&[u8]; 4] = [&[], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a]];

/// What the base of a segment register leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Segment {
    /// The data of the thread that is running, from `fs` up.
    Thread,
    /// The records of a hosted instance, below `gs`.
    Instance,
    /// Its memory 0, from `gs` up.
    Memory,
}

/// `base + (index << shift) + displacement`, or `symbol + displacement`, over registers of type `R`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mem<R = Reg> {
    pub base: Option<R>,
    pub index: Option<R>,
    pub shift: u8,
    pub displacement: i32,
    /// Whether the sum is taken modulo 2^32.
    pub wraps: bool,
    /// Its base is added last, after any wrapping. `lea` takes no notice of it.
    pub segment: Option<Segment>,
    pub symbol: Option<Symbol>,
}

impl<R> Mem<R> {
    pub fn absolute(displacement: i32) -> Self {
        Mem { base: None, index: None, shift: 0, displacement, wraps: false, segment: None, symbol: None }
    }

    pub fn in_segment(segment: Segment, displacement: i32) -> Self {
        Mem { segment: Some(segment), ..Mem::absolute(displacement) }
    }

    /// The field at `offset` in a hosted instance's `Control`.
    pub fn control(offset: usize) -> Self {
        Mem::in_segment(Segment::Instance, Control::field(offset))
    }

    pub fn at(base: R, displacement: i32) -> Self {
        Mem { base: Some(base), ..Mem::absolute(displacement) }
    }

    pub fn indexed(base: R, index: R, shift: u8) -> Self {
        Mem { index: Some(index), shift, ..Mem::at(base, 0) }
    }

    pub fn symbol(symbol: Symbol) -> Self {
        Mem { symbol: Some(symbol), ..Mem::absolute(0) }
    }

    pub fn plus(self, bytes: usize) -> Self {
        Mem { displacement: self.displacement + bytes as i32, ..self }
    }

    /// The same form over other registers.
    pub fn over<S>(&self, base: Option<S>, index: Option<S>) -> Mem<S> {
        let Mem { shift, displacement, wraps, segment, symbol, .. } = *self;
        Mem { base, index, shift, displacement, wraps, segment, symbol }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rm {
    Reg(Reg),
    Mem(Mem),
}

impl From<Reg> for Rm {
    fn from(reg: Reg) -> Rm {
        Rm::Reg(reg)
    }
}

impl From<Mem> for Rm {
    fn from(mem: Mem) -> Rm {
        Rm::Mem(mem)
    }
}

/// An instruction's operands, by the fields that hold them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fields {
    pub reg: Option<Reg>,
    pub vvvv: Option<Reg>,
    pub rm: Option<Rm>,
    pub imm: i64,
}

/// Appends an instruction, and returns where its immediate starts. A symbol's four bytes end there.
pub fn encode(out: &mut Vec<u8>, mut opcode: Opcode, fields: &Fields) -> usize {
    if opcode.short_imm && i8::try_from(fields.imm).is_ok() {
        opcode.byte += 2;
        opcode.imm_bytes = 1;
    }
    let reg = fields.reg.map_or(opcode.digit, Reg::number);
    let (base, index) = match fields.rm {
        Some(Rm::Mem(mem)) => {
            if mem.wraps {
                out.push(ADDRESS_SIZE_PREFIX);
            }
            match mem.segment {
                None => {}
                Some(Segment::Thread) => out.push(FS_PREFIX),
                Some(Segment::Instance | Segment::Memory) => out.push(GS_PREFIX),
            }
            (number(mem.base), number(mem.index))
        }
        Some(Rm::Reg(rm)) => (rm.number(), 0),
        None => (0, 0),
    };
    // The bits R, X and B: the fourth bit of each register's number.
    let extensions = (reg >> 3) << 2 | (index >> 3) << 1 | base >> 3;
    if opcode.vex {
        vex_prefix(out, opcode, fields, extensions);
    } else {
        legacy_prefixes(out, opcode, fields, extensions);
    }

    match (opcode.form, fields.rm) {
        (Form::Bare, _) => out.push(opcode.byte),
        (Form::InOpcode, _) => out.push(opcode.byte + (base & 7)),
        (Form::ModRm, Some(Rm::Mem(mem))) => {
            out.push(opcode.byte);
            address(out, reg & 7, &mem);
        }
        (Form::ModRm, _) => out.extend([opcode.byte, 0xc0 | (reg & 7) << 3 | base & 7]),
    }
    let imm_start = out.len();
    out.extend_from_slice(&fields.imm.to_le_bytes()[..usize::from(opcode.imm_bytes)]);
    imm_start
}

fn number(reg: Option<Reg>) -> u8 {
    reg.map_or(0, Reg::number)
}

/// A VEX prefix holds the extensions and `vvvv` inverted.
fn vex_prefix(out: &mut Vec<u8>, opcode: Opcode, fields: &Fields, extensions: u8) {
    let implied_prefix = match opcode.prefix {
        0x66 => 1,
        0xf3 => 2,
        0xf2 => 3,
        _ => 0,
    };
    let tail =
        (!number(fields.vvvv) & 15) << 3 | u8::from(opcode.length == Length::Ymm) << 2 | implied_prefix;
    // The short form has room for R, but not for X, B, W or a choice of map.
    if opcode.map == 1 && !opcode.wide && extensions & 0b011 == 0 {
        out.extend([VEX_2_BYTES, (!extensions >> 2) << 7 | tail]);
    } else {
        out.extend([VEX_3_BYTES, !extensions << 5 | opcode.map, u8::from(opcode.wide) << 7 | tail]);
    }
}

fn legacy_prefixes(out: &mut Vec<u8>, opcode: Opcode, fields: &Fields, extensions: u8) {
    if opcode.locked {
        out.push(LOCK_PREFIX);
    }
    if opcode.prefix != 0 {
        out.push(opcode.prefix);
    }
    // Without a REX prefix, byte registers 4 to 7 would be `ah` to `bh`.
    let [reg_is_byte, rm_is_byte] = opcode.byte_registers;
    let would_be_high_byte = (reg_is_byte && number(fields.reg) >= 4)
        || (rm_is_byte && matches!(fields.rm, Some(Rm::Reg(rm)) if rm.number() >= 4));
    if opcode.wide || extensions != 0 || would_be_high_byte {
        out.push(REX | u8::from(opcode.wide) << 3 | extensions);
    }
    out.extend_from_slice(ESCAPES[usize::from(opcode.map)]);
}

/// Appends the ModRM byte, the SIB byte and the displacement.
fn address(out: &mut Vec<u8>, reg: u8, mem: &Mem) {
    // These two register numbers are escapes: to a SIB byte or no index, and to no base.
    const SIB: u8 = 4;
    const NO_BASE: u8 = 5;
    let base = mem.base.map_or(NO_BASE, |base| base.number() & 7);
    let (mode, bytes) = match mem.displacement {
        _ if mem.base.is_none() => (0, 4),
        0 if base != NO_BASE => (0, 0),
        -128..=127 => (1, 1),
        _ => (2, 4),
    };
    if mem.symbol.is_some() || mem.base.is_some() && mem.index.is_none() && base != SIB {
        out.push(mode << 6 | reg << 3 | base);
    } else {
        let index = mem.index.map_or(SIB, |index| index.number() & 7);
        out.extend([mode << 6 | reg << 3 | SIB, mem.shift << 6 | index << 3 | base]);
    }
    out.extend_from_slice(&mem.displacement.to_le_bytes()[..bytes]);
}

#[cfg(test)]
mod tests {
    use iced_x86::{Decoder, DecoderOptions, Instruction, Register};

    use super::super::opcodes::{self, Alu, Size};
    use super::super::reg::RegSet;
    use super::*;

    fn decoded(opcode: Opcode, fields: Fields) -> Instruction {
        let mut bytes = vec![];
        encode(&mut bytes, opcode, &fields);
        let instruction = Decoder::new(64, &bytes, DecoderOptions::NONE).decode();
        assert_eq!(instruction.len(), bytes.len(), "{opcode:?} {fields:?}");
        instruction
    }

    fn registers() -> impl Iterator<Item = Reg> {
        RegSet::of(&[Reg::RAX, Reg::RSP, Reg::RBP, Reg::RDI, Reg::R8, Reg::R12, Reg::R13, Reg::R15]).iter()
    }

    #[test]
    fn every_opcode_has_its_mnemonic() {
        for &(opcode, mnemonic) in opcodes::ALL {
            let needs_memory = opcode == opcodes::LEA || opcode == opcodes::VBROADCASTI128;
            let rm = if needs_memory { Mem::at(Reg::RCX, 0).into() } else { Reg::RCX.into() };
            assert_eq!(decoded(opcode, Fields { rm: Some(rm), ..Fields::default() }).mnemonic(), mnemonic);
        }
    }

    #[test]
    fn every_form_of_address_decodes_to_itself() {
        let optional = || registers().map(Some).chain([None]);
        for (base, index) in optional().flat_map(|base| optional().map(move |index| (base, index))) {
            for (displacement, wraps, opcode) in [
                (0, false, opcodes::MOV),
                (-128, true, opcodes::VMOVUPS),
                (128, false, opcodes::VPTEST),
                (0x1_0000, true, opcodes::POPCNT),
            ] {
                let index = index.filter(|&index| index != Reg::RSP);
                let shift = if index.is_some() { 2 } else { 0 };
                let mem = Mem { base, index, shift, displacement, wraps, ..Mem::absolute(0) };
                let found =
                    decoded(opcode, Fields { reg: Some(Reg::R9), rm: Some(mem.into()), ..Fields::default() });
                let first = if wraps { Register::EAX } else { Register::RAX };
                let named =
                    |reg: Option<Reg>| reg.map_or(Register::None, |reg| first + u32::from(reg.number()));
                assert_eq!(
                    (found.memory_base(), found.memory_index()),
                    (named(base), named(index)),
                    "{mem:?}"
                );
                assert_eq!(
                    (found.memory_displacement32() as i32, found.memory_index_scale()),
                    (displacement, 1 << shift)
                );
            }
        }
    }

    #[test]
    fn byte_operations_never_name_a_high_byte() {
        for (reg, rm) in registers().flat_map(|reg| registers().map(move |rm| (reg, rm))) {
            let fields = Fields { reg: Some(reg), rm: Some(rm.into()), ..Fields::default() };
            let found = decoded(Alu::Add.to_reg().sized(Size::B8), fields);
            let low_byte =
                |reg: Reg| Register::AL + u32::from(reg.number() + if reg.number() < 4 { 0 } else { 4 });
            assert_eq!((found.op0_register(), found.op1_register()), (low_byte(reg), low_byte(rm)));
        }
    }

    #[test]
    fn an_immediate_is_a_byte_only_when_it_fits() {
        for (imm, len) in [(127, 3), (-128, 3), (128, 6), (-129, 6)] {
            let found =
                decoded(Alu::Add.imm(), Fields { rm: Some(Reg::RCX.into()), imm, ..Fields::default() });
            assert_eq!((found.immediate(1) as i32, found.len()), (imm as i32, len));
        }
    }
}
