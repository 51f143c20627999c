//! Emission: machine IR and its allocation to bytes.
//!
//! `frame` decides which blocks run with a stack frame, and `block_order` in which order the code goes. This
//! file then walks that order. Traps, slow paths and the landings of exceptions come after everything else.
//! With a profile, they and the blocks that training did not reach are the routine's cold part.

mod block_order;
mod calls;
pub mod frame;
mod instructions;
pub mod moves;
mod peephole;
mod slow_paths;
pub mod stack_check;
mod tails;

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap};

use self::block_order::{BlockOrder, PieceId, Work};
use self::calls::CatchingCall;
use self::frame::Frame;
use self::peephole::ZeroFlag;
use self::slow_paths::SlowPath;
use crate::analysis::Loop;
use crate::codegen::flow::Flow;
use crate::codegen::machine::asm::{Assembler, Code, Label};
use crate::codegen::mir::{Kind, Mir};
use crate::codegen::regalloc::Allocation;
use crate::ir::{Block, Position};
use crate::runtime::abi::Trap;

/// How often a loop's header must run, per call of its function, to repay the padding that aligns it.
const MIN_ALIGNED_FREQUENCY: f32 = 1.0;
/// The same in all of training, where there is a profile.
const MIN_ALIGNED_RUNS: f32 = 10_000.0;

struct Emitter<'a> {
    mir: &'a Mir,
    flow: &'a Flow,
    allocation: &'a Allocation,
    frame: &'a Frame,
    order: &'a BlockOrder,
    asm: Assembler,
    labels: PrimaryMap<PieceId, Label>,
    /// The piece that comes next, and so needs no jump.
    next: Option<PieceId>,
    /// Whether a jump from the present piece may still become a copy of a short tail.
    may_copy_tail: bool,
    /// What the zero flag says after the last instruction.
    zero_flag: Option<ZeroFlag>,
    trap_stubs: Vec<TrapStub>,
    slow_paths: Vec<SlowPath>,
    catching_calls: Vec<CatchingCall>,
    /// Whether to note the positions of all instructions, and not only of sites.
    every_position: bool,
}

/// The code that raises the trap of one check. Checks share none, so that a backtrace can tell which failed.
struct TrapStub {
    trap: Trap,
    depth: u32,
    position: Position,
    label: Label,
}

pub fn emit(mir: &Mir, flow: &Flow, allocation: &Allocation, every_position: bool) -> Code {
    let frame = &Frame::new(mir, &flow.cfg, allocation);
    let order = &BlockOrder::new(mir, flow, allocation, frame);
    let mut asm = Assembler::default();
    let labels = order.pieces.keys().map(|_| asm.label()).collect();
    let mut emitter = Emitter {
        mir,
        flow,
        allocation,
        frame,
        order,
        asm,
        labels,
        next: None,
        may_copy_tail: false,
        zero_flag: None,
        trap_stubs: vec![],
        slow_paths: vec![],
        catching_calls: vec![],
        every_position,
    };
    emitter.add_jump_tables();
    emitter.set_position(emitter.entry_position());
    emitter.asm.set_site(emitter.entry_position());
    if mir.checks_stack {
        emitter.check_stack();
    }
    if frame.is_present(Block::ENTRY) {
        frame.set_up(&mut emitter.asm);
    }
    let (hot, cold) = order.sequence.split_at(order.hot_len);
    emitter.pieces(hot);
    if flow.frequencies.are_measured() {
        emitter.asm.begin_cold_part();
    }
    emitter.pieces(cold);
    emitter.landings();
    emitter.slow_paths();
    emitter.trap_stubs();
    let mut code = emitter.asm.finish();
    if flow.frequencies.is_cold(1.0) {
        code.alignment = 1;
    }
    code
}

/// The loops that have no loop inside them, and that run often enough.
fn loops_to_align(flow: &Flow) -> EntitySet<Loop> {
    let mut aligned = EntitySet::with_capacity(flow.loops.bound());
    for id in flow.loops.iter() {
        let frequency = flow.frequencies.block(flow.loops.header(id));
        let is_worth_it = match flow.frequencies.runs(frequency) {
            Some(runs) => runs >= MIN_ALIGNED_RUNS && !flow.frequencies.is_cold(frequency),
            None => frequency >= MIN_ALIGNED_FREQUENCY,
        };
        if is_worth_it {
            aligned.insert(id);
        }
    }
    for id in flow.loops.iter() {
        if let Some(parent) = flow.loops.around(flow.loops.header(id)).nth(1) {
            aligned.remove(parent);
        }
    }
    aligned
}

impl Emitter<'_> {
    fn add_jump_tables(&mut self) {
        // Selection went backward, and numbered the tables as it met them.
        for block in self.flow.cfg.blocks().rev() {
            let Kind::Switch { table, .. } = self.mir.terminator(block) else { continue };
            let edges = self.mir.jump_tables[table as usize].iter();
            let labels = edges.map(|&edge| self.successor_label(PieceId::new(block.index()), edge)).collect();
            self.asm.add_jump_table(labels);
        }
    }

    fn pieces(&mut self, sequence: &[PieceId]) {
        let (flow, order) = (self.flow, self.order);
        let mut unaligned = loops_to_align(flow);
        let mut upcoming = sequence.iter().copied().skip(1);
        let innermost = |id: PieceId| flow.loops.innermost(order.pieces[id].home);
        for run in sequence.chunk_by(|&a, &b| innermost(a) == innermost(b)) {
            let end = self.asm.label();
            // A loop may lie in several runs, of which the first is aligned.
            if let Some(id) = innermost(run[0])
                && unaligned.remove(id)
            {
                self.asm.align(end);
            }
            for &id in run {
                let piece = &order.pieces[id];
                self.asm.bind(self.labels[id]);
                self.asm.set_depth(if piece.has_frame { self.frame.depth() } else { 0 });
                self.next = upcoming.next();
                self.may_copy_tail = tails::repays_a_copy(&flow.frequencies, piece.frequency);
                self.piece(id);
            }
            self.asm.bind(end);
        }
    }

    fn piece(&mut self, id: PieceId) {
        match self.order.pieces[id].work {
            Work::Block(block) => {
                for inst in self.mir.after_label(block) {
                    self.instruction(id, inst);
                }
            }
            Work::Edge { edge, sets_up_frame } => {
                if sets_up_frame {
                    // The stack may overflow here.
                    self.asm.set_site(self.entry_position());
                    self.frame.set_up(&mut self.asm);
                }
                self.moves(self.allocation.moves_on_edge(edge));
                self.go_to(self.order.successor(id, 0));
            }
        }
    }

    /// Goes on with `target`: by falling through, by a copy of it, or else by a jump.
    fn go_to(&mut self, target: PieceId) {
        match self.order.pieces[target].work {
            _ if self.next == Some(target) => {}
            Work::Block(block) if tails::is_dispatch(self.mir, block) => self.piece(target),
            Work::Block(block) if self.may_copy_tail && tails::is_short_tail(self.mir, block) => {
                self.may_copy_tail = false;
                self.piece(target);
            }
            _ => self.asm.jump(None, self.labels[target]),
        }
    }

    fn successor_label(&self, piece: PieceId, edge: u32) -> Label {
        self.labels[self.order.successor(piece, edge)]
    }

    /// The label of new code that raises `trap` at the present depth.
    fn trap_label(&mut self, trap: Trap, position: Position) -> Label {
        let label = self.asm.label();
        self.trap_stubs.push(TrapStub { trap, depth: self.asm.depth(), position, label });
        label
    }

    fn trap_stubs(&mut self) {
        for TrapStub { trap, depth, position, label } in std::mem::take(&mut self.trap_stubs) {
            self.asm.bind(label);
            self.asm.set_depth(depth);
            self.set_position(position);
            self.asm.set_site(position);
            self.asm.trap(trap);
        }
    }

    fn entry_position(&self) -> Position {
        self.mir.insts[self.mir.block(Block::ENTRY).start].position
    }

    /// Code that stands for nothing in the input counts as part of what precedes it.
    fn set_position(&mut self, position: Position) {
        if self.every_position && position.is_known() {
            self.asm.set_position(position);
        }
    }
}
