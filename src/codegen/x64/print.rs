//! Machine IR as text, for `--emit mir`. Nothing parses it.
//!
//! ```text
//!   b1:                                        ; frequency 8.00
//!           rax <- slot[0]                     a move that the allocator added
//!       10  %4:rax = add.32 %2:rax, 1          ; @0x2b
//!       12  jump
//!           -> b2 (%5 = %4)                    an edge, with the parameters that it sets
//! ```
//!
//! Each instruction has the point at which it reads, each operand its place, and the comment is the position
//! in the input.

use std::fmt::{self, Display, Formatter};

use cranelift_entity::EntityRef;

use super::disassemble::{Spelling, spelling};
use crate::analysis::EdgeId;
use crate::codegen::data::Glue;
use crate::codegen::flow::Flow;
use crate::codegen::machine::asm::{Mem, Opcode, RoutineId, Segment, Symbol};
use crate::codegen::mir::{Callee, Field, Kind, Location, Mir, Operand, VReg};
use crate::codegen::regalloc::{Allocation, InstructionPoint, Move, Point};
use crate::ir::{Block, FuncId, Inlinings, Module};
use crate::support::escape::printable;

const COMMENT_COLUMN: usize = 64;
/// What lines up a line that has no point with those that have one.
const INDENT: &str = "          ";

pub struct Listing<'a> {
    pub module: &'a Module,
    pub inlinings: &'a Inlinings,
    pub func: FuncId,
    pub mir: &'a Mir,
    pub flow: &'a Flow,
    pub allocation: &'a Allocation,
}

impl Display for Listing<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let name = self.module.name(self.func);
        writeln!(f, "function {}{}", printable(&name), self.module.signature(self.func))?;
        for block in self.flow.cfg.blocks() {
            self.block(f, block)?;
        }
        Ok(())
    }
}

fn line(f: &mut Formatter, text: &str, comment: &str) -> fmt::Result {
    if comment.is_empty() { writeln!(f, "{text}") } else { writeln!(f, "{text:COMMENT_COLUMN$} ; {comment}") }
}

impl Listing<'_> {
    fn block(&self, f: &mut Formatter, block: Block) -> fmt::Result {
        line(f, &format!("  {block}:"), &format!("frequency {:.2}", self.flow.frequencies.block(block)))?;
        for inst in self.mir.block(block) {
            for &step in self.allocation.moves_before(inst) {
                writeln!(f, "{INDENT}{}", self.step(step))?;
            }
            let text = format!("{:8}  {}", Point::reading(inst), self.instruction(inst));
            line(f, text.trim_end(), &self.inlinings.describe(self.mir.insts[inst].position))?;
        }
        for edge in self.flow.cfg.edges(block) {
            self.edge(f, edge)?;
        }
        Ok(())
    }

    fn edge(&self, f: &mut Formatter, edge: EdgeId) -> fmt::Result {
        write!(f, "{INDENT}-> {}", self.flow.cfg.target(edge))?;
        let transfers = self.mir.transfers(edge).iter();
        let transfers: Vec<String> =
            transfers.map(|transfer| format!("{} = {}", transfer.param, self.value(transfer.arg))).collect();
        if !transfers.is_empty() {
            write!(f, " ({})", transfers.join(", "))?;
        }
        writeln!(f)?;
        for &step in self.allocation.moves_on_edge(edge) {
            writeln!(f, "{INDENT}   {}", self.step(step))?;
        }
        Ok(())
    }

    fn step(&self, step: Move) -> String {
        match step {
            Move::Copy { from: Location::Constant(index), to, .. } => {
                format!("{to} <- {}", self.constant(index))
            }
            Move::Copy { from, to, .. } => format!("{to} <- {from}"),
            Move::Swap(a, b) => format!("{a:?} <-> {b:?}"),
        }
    }

    fn constant(&self, index: u32) -> String {
        format!("{:#x}", self.mir.constants[index as usize])
    }

    fn value(&self, vreg: VReg) -> String {
        match self.mir.vregs[vreg].constant {
            Some(index) => self.constant(index),
            None => vreg.to_string(),
        }
    }

    /// The operands of `inst` that are `wanted`, each with its place.
    fn operands(&self, inst: usize, wanted: impl Fn(&Operand) -> bool) -> Vec<String> {
        let mut texts = vec![];
        for (operand, location) in
            self.mir.operands(inst).iter().zip(self.allocation.locations_of(self.mir, inst))
        {
            if wanted(operand) {
                texts.push(format!("{}:{location}", self.value(operand.vreg)));
            }
        }
        texts
    }

    fn uses_in(&self, inst: usize, field: Field) -> Vec<String> {
        self.operands(inst, |operand| operand.field == field && !operand.role.defines())
    }

    fn instruction(&self, inst: usize) -> String {
        let uses = self.operands(inst, |operand| !operand.role.defines()).join(", ");
        let action = match self.mir.insts[inst].kind {
            Kind::Label => "label".into(),
            Kind::Op { opcode, mem, imm } => self.operation(inst, opcode, mem, imm),
            Kind::Constant(index) => self.constant(index),
            Kind::Divide { size, signed: true } => format!("idiv.{} {uses}", size.bits()),
            Kind::Divide { size, signed: false } => format!("div.{} {uses}", size.bits()),
            Kind::AtomicUpdate { alu, size } => format!("atomic {alu:?}.{} {uses}", size.bits()),
            Kind::TrapIf(cc, trap) => format!("trap if {cc:?}, \"{}\"", trap.message()),
            Kind::SlowPathIf { cc, routine, .. } => {
                format!("slow path if {cc:?}, {}({uses})", self.callee(Callee::Routine(routine)))
            }
            Kind::LoadUnless { cc, offset } => format!("load unless {cc:?}, {uses} + {offset}"),
            Kind::Call { callee, .. } => format!("call {}({uses})", self.callee(callee)),
            Kind::Jump => "jump".into(),
            Kind::Branch(cc) => format!("branch if {cc:?}"),
            Kind::Switch { table, default_if } => {
                let switch = format!("switch {uses}, {:?}", self.mir.jump_tables[table as usize]);
                match default_if {
                    Some(cc) => format!("{switch}, the last if {cc:?}"),
                    None => switch,
                }
            }
            Kind::Catch { clauses, otherwise } => {
                let edges: Vec<u32> = self.mir.catches[clauses as usize].iter().map(|it| it.edge).collect();
                format!("catch {edges:?}, otherwise {otherwise}")
            }
            Kind::TailCall { callee, .. } => format!("tail call {}({uses})", self.callee(callee)),
            Kind::Return => format!("return {uses}"),
            Kind::Trap(trap) => format!("trap \"{}\"", trap.message()),
        };
        let results = self.operands(inst, |operand| operand.role.defines());
        if results.is_empty() { action } else { format!("{} = {action}", results.join(", ")) }
    }

    /// One machine instruction, with what it reads in the order of Intel's syntax.
    fn operation(&self, inst: usize, opcode: Opcode, mem: Option<Mem<()>>, imm: i32) -> String {
        let Spelling { mnemonic, is_memory_first } = spelling(opcode, mem.is_some());
        let mut uses = vec![];
        for field in [Field::Implicit, Field::Tied, Field::Reg, Field::Vvvv, Field::Rm] {
            uses.extend(self.uses_in(inst, field));
        }
        if let Some(mem) = mem {
            uses.insert(if is_memory_first { 0 } else { uses.len() }, self.address(inst, mem));
        }
        match self.uses_in(inst, Field::Imm).pop() {
            Some(mask) => uses.push(mask),
            None if opcode.has_immediate() => uses.push(imm.to_string()),
            None => {}
        }
        match opcode.operand_size() {
            Some(size) => format!("{mnemonic}.{} {}", size.bits(), uses.join(", ")),
            None => format!("{mnemonic} {}", uses.join(", ")),
        }
    }

    fn address(&self, inst: usize, mem: Mem<()>) -> String {
        let mut terms = self.uses_in(inst, Field::Base);
        for index in self.uses_in(inst, Field::Index) {
            terms.push(if mem.shift == 0 { index } else { format!("{index}*{}", 1 << mem.shift) });
        }
        terms.extend(mem.symbol.map(|symbol| self.symbol(symbol)));
        let mut text = terms.join("+");
        if terms.is_empty() {
            text = format!("{:#x}", mem.displacement);
        } else if mem.displacement != 0 {
            let sign = if mem.displacement < 0 { '-' } else { '+' };
            text = format!("{text}{sign}{:#x}", mem.displacement.unsigned_abs());
        }
        match mem.segment {
            None => {}
            Some(Segment::Thread) => text = format!("thread+{text}"),
            Some(Segment::Instance) => text = format!("instance+{text}"),
            Some(Segment::Memory) => text = format!("memory+{text}"),
        }
        if mem.wraps { format!("[{text} mod 2^32]") } else { format!("[{text}]") }
    }

    fn symbol(&self, symbol: Symbol) -> String {
        match symbol {
            Symbol::OtherPart(_) => unreachable!("only the assembler makes one"),
            Symbol::Routine(routine) => self.routine(routine),
            Symbol::Data(offset) => format!("data+{:#x}", offset.index()),
            Symbol::Constant(index) => format!("constant {}", self.constant(index)),
            Symbol::JumpTable(_) => "jump table".into(),
        }
    }

    fn callee(&self, callee: Callee) -> String {
        match callee {
            Callee::Routine(routine) => self.routine(routine),
            Callee::FuncRef => "[rax]".into(),
            Callee::Element(array) => format!("[{}+rax*8]", self.symbol(Symbol::Data(array))),
            Callee::Pointer(pointer) => format!("[{}]", self.symbol(Symbol::Data(pointer))),
        }
    }

    fn routine(&self, routine: RoutineId) -> String {
        match routine.index().checked_sub(self.module.funcs.len()) {
            Some(glue) => Glue::ALL[glue].name().into(),
            None => printable(&self.module.name(FuncId::new(routine.index()))).to_string(),
        }
    }
}
