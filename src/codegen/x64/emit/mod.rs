//! Emission: machine IR and its allocation to bytes.

mod block_order;
mod calls;
pub mod frame;
pub mod moves;

use cranelift_entity::EntityRef;

use self::block_order::{Layout, PieceId, Work};
use self::frame::Frame;
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Assembler, Class, Code, Fields, Label, Mem, Reg, Rm, Symbol};
use crate::codegen::mir::{Field, Flow, Kind, Location, Mir, Role};
use crate::codegen::regalloc::{Allocation, Move};
use crate::ir::Block;
use crate::runtime::abi::Trap;

/// The longest block that ends in a switch and is copied in place of each jump to it. Each copy gets a
/// history of its own in the branch predictor, which is what an interpreter's dispatch needs.
const MAX_DISPATCH_INSTS: usize = 14;
/// The same for a block that ends in a branch or a return, where the copy only saves the jump.
const MAX_TAIL_INSTS: usize = 5;
/// How often a jump must run, per call of its function, to be worth such a copy.
const MIN_TAIL_FREQUENCY: f32 = 0.25;

struct Emitter<'a> {
    mir: &'a Mir,
    flow: &'a Flow,
    allocation: &'a Allocation,
    frame: &'a Frame,
    layout: &'a Layout,
    asm: Assembler,
    labels: Vec<Label>,
    /// The piece that comes next, and so needs no jump.
    next: Option<PieceId>,
    /// Whether a jump from the present piece may still become a copy of a short tail.
    may_copy_tail: bool,
    /// The register that the last instruction computed, if that left the zero flag as a test of it would.
    flagged: Option<(Reg, Size)>,
    /// The code that raises each trap at each depth, which comes last.
    traps: Vec<(Trap, u32, Label)>,
    catches: Vec<calls::Catch>,
}

/// An instruction's operands, where the allocator put them.
#[derive(Default)]
struct Placed {
    fields: Fields,
    base: Option<Reg>,
    index: Option<Reg>,
    /// What the result starts as, and the result.
    tie: (Option<Rm>, Option<Reg>),
}

pub fn emit(mir: &Mir, flow: &Flow, allocation: &Allocation) -> Code {
    let frame = &Frame::new(mir, &flow.cfg, allocation);
    let layout = &Layout::new(mir, flow, allocation, frame);
    let mut asm = Assembler::default();
    let labels = layout.pieces.keys().map(|_| asm.label()).collect();
    let mut emitter = Emitter {
        mir,
        flow,
        allocation,
        frame,
        layout,
        asm,
        labels,
        next: None,
        may_copy_tail: false,
        flagged: None,
        traps: vec![],
        catches: vec![],
    };
    emitter.add_jump_tables();
    if frame.is_present(Block::ENTRY) {
        frame.set_up(&mut emitter.asm);
    }

    let mut aligned = loops_to_align(flow);
    let mut upcoming = layout.order.iter().copied().skip(1);
    let innermost = |id: PieceId| flow.loops.innermost(layout.pieces[id].home);
    for run in layout.order.chunk_by(|&a, &b| innermost(a) == innermost(b)) {
        let end = emitter.asm.label();
        if innermost(run[0]).is_some_and(|id| std::mem::take(&mut aligned[id.index()])) {
            emitter.asm.align(end);
        }
        for &id in run {
            emitter.asm.bind(emitter.labels[id.index()]);
            emitter.asm.set_depth(if layout.pieces[id].framed { frame.depth() } else { 0 });
            emitter.next = upcoming.next();
            emitter.may_copy_tail = layout.pieces[id].frequency >= MIN_TAIL_FREQUENCY;
            emitter.piece(id);
        }
        emitter.asm.bind(end);
    }

    emitter.landings();
    let Emitter { mut asm, traps, .. } = emitter;
    for (trap, depth, label) in traps {
        asm.bind(label);
        asm.set_depth(depth);
        asm.trap(trap);
    }
    asm.finish()
}

/// For each loop, whether it has no loop inside it and runs often enough to repay padding.
fn loops_to_align(flow: &Flow) -> Vec<bool> {
    let mut aligned = vec![false; flow.loops.bound()];
    flow.loops
        .iter()
        .for_each(|id| aligned[id.index()] = flow.frequencies.block(flow.loops.header(id)) >= 1.0);
    let parents = flow.loops.iter().filter_map(|id| flow.loops.around(flow.loops.header(id)).nth(1));
    parents.for_each(|parent| aligned[parent.index()] = false);
    aligned
}

impl Emitter<'_> {
    fn add_jump_tables(&mut self) {
        // Selection went backward, and numbered the tables as it met them.
        for block in self.flow.cfg.blocks().rev() {
            if let Kind::Switch { table, .. } = self.mir.terminator(block) {
                let target =
                    |&position| self.layout.successor(PieceId::new(block.index()), position as usize);
                let labels =
                    self.mir.jump_tables[table as usize].iter().map(|case| self.labels[target(case).index()]);
                self.asm.add_jump_table(labels.collect());
            }
        }
    }

    fn piece(&mut self, id: PieceId) {
        match self.layout.pieces[id].work {
            Work::Block(block) => self.mir.block(block).skip(1).for_each(|inst| self.instruction(id, inst)),
            Work::Edge { edge, sets_up } => {
                if sets_up {
                    self.frame.set_up(&mut self.asm);
                }
                self.moves(self.allocation.moves_on_edge(edge));
                self.go_to(self.layout.successor(id, 0));
            }
        }
    }

    fn go_to(&mut self, target: PieceId) {
        let is_dispatch = |block| {
            matches!(self.mir.terminator(block), Kind::Switch { .. })
                && self.mir.block(block).len() <= MAX_DISPATCH_INSTS
        };
        let is_tail = |block| {
            matches!(self.mir.terminator(block), Kind::Branch(_) | Kind::Return)
                && self.mir.block(block).len() <= MAX_TAIL_INSTS
                && !self.mir.calls(block)
        };
        match self.layout.pieces[target].work {
            _ if self.next == Some(target) => {}
            Work::Block(block) if is_dispatch(block) => self.piece(target),
            Work::Block(block) if self.may_copy_tail && is_tail(block) => {
                self.may_copy_tail = false;
                self.piece(target);
            }
            _ => self.asm.jump(None, self.labels[target.index()]),
        }
    }

    fn instruction(&mut self, piece: PieceId, inst: usize) {
        self.moves(self.allocation.moves_before(inst));
        let (placed, flagged) = (self.place_operands(inst), self.flagged.take());
        let layout = self.layout;
        let successor = |position| layout.successor(piece, position);
        match self.mir.insts[inst].kind {
            Kind::Label => unreachable!("a label only starts a block"),
            Kind::Op { .. }
                if flagged.is_some_and(|(reg, size)| self.only_tests_for_zero(inst, &placed, reg, size)) => {}
            Kind::Op { opcode, mem, imm } => self.operation(opcode, mem, imm, placed),
            Kind::Constant(number) => {
                let to = placed.fields.reg.expect("a constant is loaded into a register");
                let (bits, value) = (self.bits(to.class()), self.mir.constants[number as usize]);
                moves::constant(&mut self.asm, bits, value, to.into());
            }
            Kind::Divide { size, signed } => {
                if signed {
                    self.asm.bare(CDQ.sized(size), 0);
                } else {
                    moves::constant(&mut self.asm, 64, 0, Reg::RDX.into());
                }
                self.asm.inst(if signed { IDIV } else { DIV }.sized(size), &placed.fields);
            }
            Kind::TrapIf(cc, trap) => {
                let label = self.trap_label(trap);
                self.asm.jump(Some(cc), label);
            }
            Kind::Call { callee, popped } => self.call(piece, inst, callee, popped),
            Kind::TailCall { callee, popped } => self.tail_call(callee, popped),
            Kind::Catch { otherwise, .. } => self.go_to(successor(otherwise as usize)),
            Kind::Jump => self.go_to(successor(0)),
            Kind::Branch(cc) => {
                let (yes, no) = (successor(0), successor(1));
                // Of two jumps, the one that goes back is the likelier, so it comes first.
                let invert = self.next == Some(yes) || self.next != Some(no) && no < yes;
                let (cc, taken, other) = if invert { (cc.negated(), no, yes) } else { (cc, yes, no) };
                self.asm.jump(Some(cc), self.labels[taken.index()]);
                self.may_copy_tail = false;
                self.go_to(other);
            }
            Kind::Switch { table, default_if } => {
                if let (Some(_), [.., default]) = (default_if, &*self.mir.jump_tables[table as usize]) {
                    self.asm.jump(default_if, self.labels[successor(*default as usize).index()]);
                }
                self.asm.op_rm(
                    JMP_INDIRECT,
                    Mem { base: placed.base, index: placed.index, shift: 3, ..Mem::absolute(0) },
                );
            }
            Kind::Return => {
                self.frame.take_down(&mut self.asm);
                self.asm.ret(self.mir.popped);
            }
            Kind::Trap(trap) => self.asm.trap(trap),
        }
    }

    fn place_operands(&self, inst: usize) -> Placed {
        let mut placed = Placed::default();
        let locations = &self.allocation.locations[self.mir.operand_positions(inst)];
        for (operand, &location) in self.mir.operands(inst).iter().zip(locations) {
            let reg = if let Location::Reg(reg) = location { Some(reg) } else { None };
            match operand.field {
                Field::Reg => placed.fields.reg = reg,
                Field::Vvvv => placed.fields.vvvv = reg,
                Field::Rm => placed.fields.rm = Some(self.place(location)),
                Field::Base => placed.base = reg,
                Field::Index => placed.index = reg,
                Field::Imm => placed.fields.imm = reg.map_or(0, |reg| i64::from(reg.number()) << 4),
                Field::Tied => placed.tie.0 = Some(self.place(location)),
                Field::Implicit => {}
            }
            if operand.role == Role::Def {
                placed.tie.1 = reg;
            }
        }
        placed
    }

    fn operation(&mut self, mut opcode: Opcode, mem: Option<Mem<()>>, imm: i32, placed: Placed) {
        let mut fields = Fields { imm: placed.fields.imm | i64::from(imm), ..placed.fields };
        if let Some(mut mem) = mem {
            if let Some(Symbol::Constant(number)) = mem.symbol {
                mem.symbol = Some(self.asm.constant(self.mir.constants[number as usize]));
            }
            fields.rm = Some(mem.over(placed.base, placed.index).into());
        }
        if let (Some(start), Some(result)) = placed.tie
            && start != result.into()
        {
            let size = opcode.result_size();
            if fields.reg.is_some() && fields.rm == Some(result.into()) {
                (opcode, fields.rm) = (opcode.swapped().expect("otherwise the operand is late"), Some(start));
            } else if let Some(sum) = as_sum(opcode, start, &fields) {
                return self.asm.op(LEA.sized(size), result, sum);
            } else if result.class() == Class::Xmm {
                self.asm.op(VMOVUPS, result, start);
            } else {
                self.asm.op(MOV.sized(size), result, start);
            }
        }
        self.asm.inst(opcode, &fields);
        let size = opcode.result_size();
        let is = |alu: Alu| opcode == alu.to_reg().sized(size) || opcode == alu.imm().sized(size);
        let sets_zero = |_: &Reg| [Alu::Add, Alu::Sub, Alu::And, Alu::Or, Alu::Xor].into_iter().any(is);
        self.flagged = placed.tie.1.filter(sets_zero).map(|result| (result, size));
    }

    /// Whether all that `inst` does is tell the branch after it whether `reg` is zero.
    fn only_tests_for_zero(&self, inst: usize, placed: &Placed, reg: Reg, size: Size) -> bool {
        matches!(self.mir.insts[inst].kind, Kind::Op { opcode, .. } if opcode == TEST.sized(size))
            && (placed.fields.reg, placed.fields.rm) == (Some(reg), Some(reg.into()))
            && matches!(self.mir.insts[inst + 1].kind, Kind::Branch(Cc::Equal | Cc::NotEqual))
    }

    fn trap_label(&mut self, trap: Trap) -> Label {
        let depth = self.asm.depth();
        let known = self.traps.iter().find(|stub| (stub.0, stub.1) == (trap, depth));
        known.map(|&(.., label)| label).unwrap_or_else(|| {
            let label = self.asm.label();
            self.traps.push((trap, depth, label));
            label
        })
    }

    fn moves(&mut self, moves: &[Move]) {
        for &step in moves {
            self.flagged = None;
            match step {
                Move::Swap(a, b) => self.asm.op(XCHG.wide(), a, b),
                Move::Copy { class, from, to } => {
                    let (bits, to) = (self.bits(class), self.place(to));
                    match from {
                        Location::Constant(number) => {
                            moves::constant(&mut self.asm, bits, self.mir.constants[number as usize], to)
                        }
                        _ => {
                            let from = self.place(from);
                            moves::copy(&mut self.asm, bits, from, to);
                        }
                    }
                }
            }
        }
    }

    fn bits(&self, class: Class) -> u32 {
        if class == Class::Xmm && self.mir.has_vectors { 128 } else { 64 }
    }

    fn place(&self, location: Location) -> Rm {
        self.frame.place(location, self.asm.depth())
    }
}

/// What a two-address instruction computes from `start`, if `lea` can compute that into another register.
/// Selection never relies on the flags that these instructions set.
fn as_sum(opcode: Opcode, start: Rm, fields: &Fields) -> Option<Mem> {
    let (Rm::Reg(start), Some(Rm::Reg(other))) = (start, fields.rm) else { return None };
    let is = |base: Opcode| opcode == base.sized(opcode.result_size());
    if is(Alu::Add.to_reg()) {
        Some(Mem::indexed(start, other, 0))
    } else if is(Alu::Add.imm()) {
        Some(Mem::at(start, fields.imm as i32))
    } else if is(Alu::Sub.imm()) {
        Some(Mem::at(start, (fields.imm as i32).checked_neg()?))
    } else {
        (is(SHL_IMM) && fields.imm == 1).then(|| Mem::indexed(start, start, 0))
    }
}
