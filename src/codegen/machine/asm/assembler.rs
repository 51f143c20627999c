//! The assembler for one routine: labels, jumps as short as they can be, alignment, and what the
//! linker and the unwinder need to know.
//!
//! Jumps and padding are *stretches*, whose lengths are settled last. Until then a place in the code is a
//! *mark*: a count of other bytes together with a count of stretches.

use rustc_hash::FxHashMap;

use super::encode::{Fields, Mem, Rm, encode};
use super::opcodes::{self, Cc, Opcode};
use super::reg::Reg;
use super::symbol::{DataOffset, RoutineId, Symbol};
use crate::ir::Position;
use crate::runtime::abi::{Handler, TRAP_OPCODE, Trap};

/// After this many rounds of lengthening jumps, all become long. Real code needs three or four.
const MAX_ROUNDS: usize = 12;

const SHORT_JUMP_BYTES: u32 = 2;
const LONG_JUMP_BYTES: u32 = 5;
const LONG_BRANCH_BYTES: u32 = 6;

/// The alignment of a routine that has no aligned loop.
const ROUTINE_ALIGNMENT: u32 = 16;
const LINE: u32 = 64;
/// Longer loops are not limited by how fast they are fetched.
const MAX_ALIGNED_LOOP: u32 = 3 * LINE;
const MAX_PADDING: u32 = 40;

/// The no-ops that the manuals recommend, by length.
const NOPS: [&[u8]; 9] = [
    &[],
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0x00],
    &[0x0f, 0x1f, 0x40, 0x00],
    &[0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x0f, 0x1f, 0x80, 0x00, 0x00, 0x00, 0x00],
    &[0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(u32);

/// The linker adds to the four bytes at `at` the distance from there to `symbol`.
#[derive(Clone, Copy, Debug)]
pub struct Fixup {
    pub at: u32,
    pub symbol: Symbol,
}

/// A routine that is ready to link. Offsets count from its start.
#[derive(Debug, Default)]
pub struct Code {
    pub bytes: Box<[u8]>,
    /// The bytes from here on are its cold part, which the linker puts elsewhere.
    pub hot_len: u32,
    pub alignment: u32,
    /// How many of its instructions touch a spill slot, for the log.
    pub spills: usize,
    pub fixups: Box<[Fixup]>,
    /// These four are as in `Image`, with each step as its offset and its value.
    pub frames: Box<[(u32, u32)]>,
    pub exact_frames: Box<[(u32, u32)]>,
    pub sites: Box<[(u32, Position)]>,
    pub positions: Box<[(u32, Position)]>,
    /// Each tag is an offset in the data.
    pub handlers: Box<[Handler]>,
    pub constants: Box<[u128]>,
    pub jump_tables: Box<[Box<[u32]>]>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Mark {
    bytes: u32,
    stretches: u32,
}

/// A value that changes along the code. It starts as the default.
#[derive(Default)]
struct Steps<T>(Vec<(Mark, T)>);

impl<T: Copy + Default + PartialEq> Steps<T> {
    fn current(&self) -> T {
        self.0.last().map_or(T::default(), |&(_, value)| value)
    }

    fn set(&mut self, mark: Mark, value: T) {
        self.0.pop_if(|(start, _)| *start == mark);
        if value != self.current() {
            self.0.push((mark, value));
        }
    }

    /// Each step, at the offset that its mark has come to.
    fn placed(&self, offset: impl Fn(Mark) -> u32) -> impl Iterator<Item = (u32, T)> {
        self.0.iter().map(move |&(mark, value)| (offset(mark), value))
    }
}

#[derive(Clone, Copy)]
enum Stretch {
    Jump {
        cc: Option<Cc>,
        target: Label,
        long: bool,
    },
    /// The padding before a loop that ends at this label.
    Align(Label),
}

#[derive(Default)]
pub struct Assembler {
    bytes: Vec<u8>,
    /// Each with the number of bytes before it.
    stretches: Vec<(u32, Stretch)>,
    labels: Vec<Mark>,
    fixups: Vec<(Mark, Symbol)>,
    frames: Steps<u32>,
    exact_frames: Steps<u32>,
    sites: Steps<Position>,
    positions: Steps<Position>,
    constants: Vec<u128>,
    constant_numbers: FxHashMap<u128, u32>,
    jump_tables: Vec<Vec<Label>>,
    handlers: Vec<(Label, Label, u32)>,
    cold_part: Option<Mark>,
}

impl Assembler {
    pub fn inst(&mut self, opcode: Opcode, fields: &Fields) {
        let imm_start = encode(&mut self.bytes, opcode, fields);
        if let Some(Rm::Mem(Mem { symbol: Some(symbol), displacement, .. })) = fields.rm {
            self.fix_up(imm_start - 4, symbol, displacement);
        }
    }

    /// `opcode reg, rm`, or the reverse for a store.
    pub fn op(&mut self, opcode: Opcode, reg: Reg, rm: impl Into<Rm>) {
        self.inst(opcode, &Fields { reg: Some(reg), rm: Some(rm.into()), ..Fields::default() });
    }

    /// `opcode rm, imm`
    pub fn op_imm(&mut self, opcode: Opcode, rm: impl Into<Rm>, imm: i64) {
        self.inst(opcode, &Fields { rm: Some(rm.into()), imm, ..Fields::default() });
    }

    /// `opcode rm`
    pub fn op_rm(&mut self, opcode: Opcode, rm: impl Into<Rm>) {
        self.op_imm(opcode, rm, 0);
    }

    /// `opcode imm`
    pub fn bare(&mut self, opcode: Opcode, imm: i64) {
        self.inst(opcode, &Fields { imm, ..Fields::default() });
    }

    /// Calls or jumps to another routine.
    pub fn enter(&mut self, opcode: Opcode, routine: RoutineId) {
        self.bare(opcode, 0);
        self.fix_up(self.bytes.len() - 4, Symbol::Routine(routine), 0);
    }

    pub fn ret(&mut self, popped: u32) {
        self.bare(if popped == 0 { opcodes::RET } else { opcodes::RET_POP }, popped.into());
    }

    pub fn trap(&mut self, trap: Trap) {
        self.bytes.extend(TRAP_OPCODE);
        self.bytes.push(trap as u8);
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(Mark::default());
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = self.mark();
    }

    /// Jumps if `cc` holds, or always.
    pub fn jump(&mut self, cc: Option<Cc>, target: Label) {
        self.stretches.push((self.bytes.len() as u32, Stretch::Jump { cc, target, long: false }));
    }

    /// Pads with no-ops, if a few make the loop from here to `end` lie in fewer cache lines.
    pub fn align(&mut self, end: Label) {
        self.stretches.push((self.bytes.len() as u32, Stretch::Align(end)));
    }

    /// Makes all further code the routine's cold part. What came before must not fall through.
    pub fn begin_cold_part(&mut self) {
        self.cold_part = Some(self.mark());
    }

    /// How far the return address is above the stack pointer at this point.
    pub fn depth(&self) -> u32 {
        self.frames.current()
    }

    pub fn set_depth(&mut self, depth: u32) {
        self.frames.set(self.mark(), depth);
        self.set_epilogue_depth(depth);
    }

    /// As `set_depth`, for code that cannot trap or call. Only tools are told, and `depth` stays as it was.
    pub fn set_epilogue_depth(&mut self, depth: u32) {
        self.exact_frames.set(self.mark(), depth);
    }

    /// Says what the next instruction stands for, which can trap or call.
    pub fn set_site(&mut self, position: Position) {
        self.sites.set(self.mark(), position);
    }

    /// Says what the code from here on stands for.
    pub fn set_position(&mut self, position: Position) {
        self.positions.set(self.mark(), position);
    }

    pub fn constant(&mut self, bits: u128) -> Symbol {
        Symbol::Constant(*self.constant_numbers.entry(bits).or_insert_with(|| {
            self.constants.push(bits);
            self.constants.len() as u32 - 1
        }))
    }

    /// Adds a table of the addresses of `targets`. Tables are numbered in the order that they are added.
    pub fn add_jump_table(&mut self, targets: Vec<Label>) {
        self.jump_tables.push(targets);
    }

    /// Adds a handler for the call that returns to `site`. Sites must come in the order of the code.
    pub fn add_handler(&mut self, site: Label, landing: Label, tag: Option<DataOffset>) {
        self.handlers.push((site, landing, tag.map_or(Handler::ANY, DataOffset::as_u32)));
    }

    fn mark(&self) -> Mark {
        Mark { bytes: self.bytes.len() as u32, stretches: self.stretches.len() as u32 }
    }

    /// Makes the four bytes at `at`, in the last instruction, refer to `symbol + offset`.
    fn fix_up(&mut self, at: usize, symbol: Symbol, offset: i32) {
        let from_end = offset - (self.bytes.len() - at) as i32;
        self.bytes[at..at + 4].copy_from_slice(&from_end.to_le_bytes());
        self.fixups.push((Mark { bytes: at as u32, ..self.mark() }, symbol));
    }

    pub fn finish(mut self) -> Code {
        let growth = self.settle();
        let offset = |mark: Mark| mark.bytes + growth[mark.stretches as usize];
        let label = |label: Label| offset(self.labels[label.0 as usize]);
        let mut fixups: Vec<_> =
            self.fixups.iter().map(|&(at, symbol)| Fixup { at: offset(at), symbol }).collect();

        let mut bytes = Vec::with_capacity(offset(self.mark()) as usize);
        let mut copied = 0;
        let mut alignment = ROUTINE_ALIGNMENT;
        for (index, &(before, stretch)) in self.stretches.iter().enumerate() {
            bytes.extend_from_slice(&self.bytes[copied..before as usize]);
            copied = before as usize;
            let end = before + growth[index + 1];
            match stretch {
                Stretch::Jump { cc, target, long } => {
                    let opcode = match (cc, long) {
                        (None, false) => opcodes::JMP_SHORT,
                        (None, true) => opcodes::JMP,
                        (Some(cc), false) => opcodes::JCC_SHORT.when(cc),
                        (Some(cc), true) => opcodes::JCC.when(cc),
                    };
                    let mut imm = i64::from(label(target)) - i64::from(end);
                    if self.leaves_its_part(index, target) {
                        fixups.push(Fixup { at: end - 4, symbol: Symbol::OtherPart(label(target)) });
                        imm = -4;
                    }
                    encode(&mut bytes, opcode, &Fields { imm, ..Fields::default() });
                }
                Stretch::Align(_) => {
                    alignment = LINE;
                    while bytes.len() < end as usize {
                        bytes.extend_from_slice(NOPS[(end as usize - bytes.len()).min(NOPS.len() - 1)]);
                    }
                }
            }
        }
        bytes.extend_from_slice(&self.bytes[copied..]);

        Code {
            hot_len: self.cold_part.map_or(bytes.len() as u32, offset),
            bytes: bytes.into(),
            alignment,
            spills: 0,
            fixups: fixups.into(),
            frames: self.frames.placed(offset).collect(),
            exact_frames: self.exact_frames.placed(offset).collect(),
            sites: self.sites.placed(offset).collect(),
            positions: self.positions.placed(offset).collect(),
            jump_tables: self
                .jump_tables
                .iter()
                .map(|table| table.iter().copied().map(label).collect())
                .collect(),
            handlers: self
                .handlers
                .iter()
                .map(|&(site, landing, tag)| Handler { site: label(site), landing: label(landing), tag })
                .collect(),
            constants: self.constants.into(),
        }
    }

    /// Whether the jump that is the stretch at `index` leads from the hot part to the cold one, or back.
    fn leaves_its_part(&self, index: usize, target: Label) -> bool {
        let Some(cold) = self.cold_part else { return false };
        let target = self.labels[target.0 as usize];
        let target_is_cold = target.bytes >= cold.bytes && target.stretches >= cold.stretches;
        target_is_cold != (index as u32 >= cold.stretches)
    }

    /// Lengthens jumps until each reaches. Returns the total length of the first `n` stretches, for each `n`.
    fn settle(&mut self) -> Vec<u32> {
        if self.cold_part.is_some() {
            for index in 0..self.stretches.len() {
                if let Stretch::Jump { cc, target, .. } = self.stretches[index].1 {
                    self.stretches[index].1 =
                        Stretch::Jump { cc, target, long: self.leaves_its_part(index, target) };
                }
            }
        }
        let mut growth = vec![0; self.stretches.len() + 1];
        for round in 0.. {
            for (index, &(before, stretch)) in self.stretches.iter().enumerate() {
                let start = before + growth[index];
                let length = match stretch {
                    Stretch::Jump { long: false, .. } => SHORT_JUMP_BYTES,
                    Stretch::Jump { cc: None, .. } => LONG_JUMP_BYTES,
                    Stretch::Jump { cc: Some(_), .. } => LONG_BRANCH_BYTES,
                    Stretch::Align(end) => {
                        // Its jumps are taken to be short, so that padding does not depend on them.
                        let end = self.labels[end.0 as usize];
                        let jumps = end.stretches - index as u32 - 1;
                        padding(start, end.bytes - before + jumps * SHORT_JUMP_BYTES)
                    }
                };
                growth[index + 1] = growth[index] + length;
            }
            let mut settled = true;
            for (index, (before, stretch)) in self.stretches.iter_mut().enumerate() {
                if let Stretch::Jump { target, long: long @ false, .. } = stretch {
                    let target = self.labels[target.0 as usize];
                    let to = target.bytes + growth[target.stretches as usize];
                    let from = *before + growth[index + 1];
                    *long = round >= MAX_ROUNDS || i8::try_from(i64::from(to) - i64::from(from)).is_err();
                    settled &= !*long;
                }
            }
            if settled {
                break;
            }
        }
        growth
    }
}

fn padding(start: u32, loop_len: u32) -> u32 {
    let saves_a_line = (start % LINE + loop_len).div_ceil(LINE) > loop_len.div_ceil(LINE);
    let padding = start.next_multiple_of(LINE) - start;
    if saves_a_line && loop_len <= MAX_ALIGNED_LOOP && padding <= MAX_PADDING { padding } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The code for a jump over `distance` bytes.
    fn jump_over(distance: usize) -> Box<[u8]> {
        let mut asm = Assembler::default();
        let target = asm.label();
        asm.jump(Some(Cc::Equal), target);
        for _ in 0..distance {
            asm.ret(0);
        }
        asm.bind(target);
        asm.finish().bytes
    }

    #[test]
    fn a_jump_is_short_exactly_when_it_reaches() {
        assert_eq!(jump_over(127)[..3], [0x74, 127, 0xc3]);
        assert_eq!(jump_over(128)[..7], [0x0f, 0x84, 128, 0, 0, 0, 0xc3]);
    }
}
