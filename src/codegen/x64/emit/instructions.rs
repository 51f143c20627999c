//! Emitting one instruction of machine IR, and the allocator's moves before it.

use super::block_order::PieceId;
use super::peephole::{self, ZeroFlag};
use super::slow_paths::Argument;
use super::{Emitter, moves};
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Class, Fields, Mem, POINTER_SHIFT, Reg, Rm, Segment, Symbol, Width};
use crate::codegen::machine::convention::CALL_SCRATCH;
use crate::codegen::mir::{Field, Inst, Kind, Location, Role};
use crate::codegen::regalloc::Move;

/// An instruction's operands, where the allocator put them.
#[derive(Default)]
struct Placed {
    fields: Fields,
    base: Option<Reg>,
    index: Option<Reg>,
    /// What the result starts as, in a two-address instruction.
    tied: Option<Rm>,
    result: Option<Reg>,
}

/// Whether an instruction can be in a backtrace: as a call, as a trap, or as an access that faults.
fn is_site(kind: Kind) -> bool {
    match kind {
        Kind::Call { .. } | Kind::Trap(_) | Kind::AtomicUpdate { .. } => true,
        Kind::Op { opcode, mem: Some(mem), .. } => {
            let is_record =
                mem.symbol.is_some() || matches!(mem.segment, Some(Segment::Thread | Segment::Instance));
            !is_record && opcode != LEA.sized(opcode.result_size())
        }
        _ => false,
    }
}

impl Emitter<'_> {
    pub(super) fn instruction(&mut self, piece: PieceId, inst: usize) {
        let Inst { kind, position, .. } = self.mir.insts[inst];
        self.set_position(position);
        self.moves(self.allocation.moves_before(inst));
        if is_site(kind) {
            self.asm.set_site(position);
        }
        let placed = self.place_operands(inst);
        let zero_flag = self.zero_flag.take();
        match kind {
            Kind::Label => unreachable!("a label only starts a block"),
            Kind::Op { opcode, mem, imm } => {
                let next = self.mir.insts[inst + 1].kind;
                if !zero_flag.is_some_and(|flag| flag.makes_redundant(opcode, &placed.fields, next)) {
                    self.operation(opcode, mem, imm, placed);
                }
            }
            Kind::Constant(index) => {
                let to = placed.result.expect("a constant is loaded into a register");
                self.load_constant(to.class().width(), index, to.into());
            }
            Kind::Divide { size, signed: true } => {
                self.asm.bare(CDQ.sized(size), 0);
                self.asm.inst(IDIV.sized(size), &placed.fields);
            }
            Kind::Divide { size, signed: false } => {
                moves::constant(&mut self.asm, 64, 0, Reg::RDX.into());
                self.asm.inst(DIV.sized(size), &placed.fields);
            }
            Kind::AtomicUpdate { alu, size } => self.atomic_update(alu, size, placed),
            Kind::TrapIf(cc, trap) => {
                let label = self.trap_label(trap, position);
                self.asm.jump(Some(cc), label);
            }
            Kind::SlowPathIf { cc, routine, constant } => {
                self.copy_tied(&placed);
                let argument = match (placed.result, placed.fields.rm) {
                    (None, _) => Argument::InPlace,
                    (Some(_), Some(source)) => Argument::From(source),
                    (Some(_), None) => Argument::Constant(constant),
                };
                self.slow_path_if(
                    cc,
                    routine,
                    placed.fields.reg.expect("it has a register"),
                    argument,
                    position,
                );
            }
            Kind::LoadUnless { cc, offset } => {
                let skip = self.asm.label();
                self.copy_tied(&placed);
                self.asm.jump(Some(cc), skip);
                let place = Mem::at(placed.base.expect("it has an address"), offset);
                self.asm.op(MOV, placed.result.expect("it has a result"), place);
                self.asm.bind(skip);
            }
            Kind::Call { callee, popped } => self.call(piece, inst, callee, popped),
            Kind::TailCall { callee, popped } => self.tail_call(callee, popped),
            Kind::Catch { otherwise, .. } => self.go_to(self.order.successor(piece, otherwise)),
            Kind::Jump => self.go_to(self.order.successor(piece, 0)),
            Kind::Branch(cc) => self.branch(piece, cc),
            Kind::Switch { table, default_if } => {
                if let (Some(cc), &[.., default]) = (default_if, &*self.mir.jump_tables[table as usize]) {
                    self.asm.jump(Some(cc), self.successor_label(piece, default));
                }
                let entry =
                    Mem { base: placed.base, index: placed.index, shift: POINTER_SHIFT, ..Mem::absolute(0) };
                self.asm.op_rm(JMP_INDIRECT, entry);
            }
            Kind::Return => {
                self.frame.take_down(&mut self.asm);
                self.asm.ret(self.mir.popped);
            }
            Kind::Trap(trap) => self.asm.trap(trap),
        }
    }

    /// Gives the result, which is an integer, the value that it starts as. The flags stay.
    fn copy_tied(&mut self, placed: &Placed) {
        if let (Some(start), Some(result)) = (placed.tied, placed.result)
            && start != result.into()
        {
            self.asm.op(MOV.wide(), result, start);
        }
    }

    /// A `cmpxchg` that fails loads what it found, so the loop needs no other load.
    fn atomic_update(&mut self, alu: Alu, size: Size, placed: Placed) {
        let place = Mem::at(placed.base.expect("it has an address"), 0);
        let operand = placed.fields.reg.expect("it has an operand");
        let again = self.asm.label();
        self.asm.op(extension(size, Size::B64, false), Reg::RAX, place);
        self.asm.bind(again);
        self.asm.op(MOV.wide(), CALL_SCRATCH, Reg::RAX);
        self.asm.op(alu.to_reg().wide(), CALL_SCRATCH, operand);
        self.asm.op(CMPXCHG.sized(size).locked(), CALL_SCRATCH, place);
        self.asm.jump(Some(Cc::NotEqual), again);
    }

    fn branch(&mut self, piece: PieceId, cc: Cc) {
        let (yes, no) = (self.order.successor(piece, 0), self.order.successor(piece, 1));
        // Where neither edge falls through, the one that goes back is the likelier, so its jump comes first.
        let invert = self.next == Some(yes) || (self.next != Some(no) && no < yes);
        let (cc, taken, other) = if invert { (cc.negated(), no, yes) } else { (cc, yes, no) };
        self.asm.jump(Some(cc), self.labels[taken]);
        self.may_copy_tail = false;
        self.go_to(other);
    }

    fn place_operands(&self, inst: usize) -> Placed {
        let mut placed = Placed::default();
        for (operand, &location) in
            self.mir.operands(inst).iter().zip(self.allocation.locations_of(self.mir, inst))
        {
            let reg = location.register();
            match operand.field {
                Field::Reg => placed.fields.reg = reg,
                Field::Vvvv => placed.fields.vvvv = reg,
                Field::Rm => placed.fields.rm = Some(self.place(location)),
                Field::Base => placed.base = reg,
                Field::Index => placed.index = reg,
                Field::Imm => placed.fields.imm = reg.map_or(0, |reg| i64::from(reg.number()) << 4),
                Field::Tied => placed.tied = Some(self.place(location)),
                Field::Implicit => {}
            }
            if operand.role == Role::Def {
                placed.result = reg;
            }
        }
        placed
    }

    fn operation(&mut self, mut opcode: Opcode, mem: Option<Mem<()>>, imm: i32, placed: Placed) {
        let mut fields = Fields { imm: placed.fields.imm | i64::from(imm), ..placed.fields };
        if let Some(mut mem) = mem {
            // The assembler numbers only the constants that end up in memory.
            if let Some(Symbol::Constant(index)) = mem.symbol {
                mem.symbol = Some(self.asm.constant(self.mir.constants[index as usize]));
            }
            fields.rm = Some(mem.over(placed.base, placed.index).into());
        }
        if let (Some(start), Some(result)) = (placed.tied, placed.result)
            && start != result.into()
        {
            let size = opcode.result_size();
            let result_holds_other_operand = fields.reg.is_some() && fields.rm == Some(result.into());
            if result_holds_other_operand {
                opcode = opcode.swapped().expect("otherwise the operand is late");
                fields.rm = Some(start);
            } else if let Some(sum) = peephole::as_sum(opcode, start, &fields) {
                self.asm.op(LEA.sized(size), result, sum);
                return;
            } else if result.class() == Class::Xmm {
                self.asm.op(VMOVUPS, result, start);
            } else {
                self.asm.op(MOV.sized(size), result, start);
            }
        }
        self.asm.inst(opcode, &fields);
        self.zero_flag = placed.result.map(|result| ZeroFlag { opcode, result });
    }

    pub(super) fn moves(&mut self, moves: &[Move]) {
        for &step in moves {
            self.zero_flag = None;
            match step {
                Move::Swap(a, b) => self.asm.op(XCHG.wide(), a, b),
                Move::Copy { width, from: Location::Constant(index), to } => {
                    self.load_constant(width, index, self.place(to));
                }
                Move::Copy { width, from, to } => {
                    let (bits, from, to) = (self.bits(width), self.place(from), self.place(to));
                    moves::copy(&mut self.asm, bits, from, to);
                }
            }
        }
    }

    fn load_constant(&mut self, width: Width, index: u32, to: Rm) {
        let bits = self.bits(width);
        moves::constant(&mut self.asm, bits, self.mir.constants[index as usize], to);
    }

    /// How many bits of a value of this width matter.
    fn bits(&self, width: Width) -> u32 {
        if width == Width::Xmm && !self.mir.has_vectors { 64 } else { width.bytes() * 8 }
    }

    fn place(&self, location: Location) -> Rm {
        self.frame.place(location, self.asm.depth())
    }
}
