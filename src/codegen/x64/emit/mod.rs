//! Emission: machine IR and its allocation to bytes.
//!
//! `frame` decides which blocks run with a stack frame, and `block_order` in which order the code goes. This
//! file then walks that order. Traps and the landings of exceptions come after everything else.

mod block_order;
mod calls;
pub mod frame;
mod instructions;
pub mod moves;
mod peephole;
mod tails;

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap};

use self::block_order::{BlockOrder, PieceId, Work};
use self::calls::CatchingCall;
use self::frame::Frame;
use self::peephole::ZeroFlag;
use crate::analysis::Loop;
use crate::codegen::flow::Flow;
use crate::codegen::machine::asm::{Assembler, Code, Label};
use crate::codegen::mir::{Kind, Mir};
use crate::codegen::regalloc::Allocation;
use crate::ir::Block;
use crate::runtime::abi::Trap;

/// How often a loop's header must run, per call of its function, to repay the padding that aligns it.
const MIN_ALIGNED_FREQUENCY: f32 = 1.0;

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
    catching_calls: Vec<CatchingCall>,
}

/// The code that raises one trap at one depth of the stack.
struct TrapStub {
    trap: Trap,
    depth: u32,
    label: Label,
}

pub fn emit(mir: &Mir, flow: &Flow, allocation: &Allocation) -> Code {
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
        catching_calls: vec![],
    };
    emitter.add_jump_tables();
    if frame.is_present(Block::ENTRY) {
        frame.set_up(&mut emitter.asm);
    }
    emitter.pieces();
    emitter.landings();

    let Emitter { mut asm, trap_stubs, .. } = emitter;
    for TrapStub { trap, depth, label } in trap_stubs {
        asm.bind(label);
        asm.set_depth(depth);
        asm.trap(trap);
    }
    asm.finish()
}

/// The loops that have no loop inside them, and that run often enough.
fn loops_to_align(flow: &Flow) -> EntitySet<Loop> {
    let mut aligned = EntitySet::with_capacity(flow.loops.bound());
    for id in flow.loops.iter() {
        if flow.frequencies.block(flow.loops.header(id)) >= MIN_ALIGNED_FREQUENCY {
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

    fn pieces(&mut self) {
        let (flow, order) = (self.flow, self.order);
        let mut unaligned = loops_to_align(flow);
        let mut upcoming = order.sequence.iter().copied().skip(1);
        let innermost = |id: PieceId| flow.loops.innermost(order.pieces[id].home);
        for run in order.sequence.chunk_by(|&a, &b| innermost(a) == innermost(b)) {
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
                self.may_copy_tail = piece.frequency >= tails::MIN_FREQUENCY;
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

    /// The label of the code that raises `trap` at the present depth.
    fn trap_label(&mut self, trap: Trap) -> Label {
        let depth = self.asm.depth();
        if let Some(stub) = self.trap_stubs.iter().find(|stub| stub.trap == trap && stub.depth == depth) {
            return stub.label;
        }
        let label = self.asm.label();
        self.trap_stubs.push(TrapStub { trap, depth, label });
        label
    }
}
