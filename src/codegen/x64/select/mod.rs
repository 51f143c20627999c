//! Instruction selection: a function's IR to machine IR, by covering trees.
//!
//! It runs backward, so each value's users are selected before it. A user either *demands* a value in a
//! register or does the value's work itself, as an address, a memory operand or a condition. What nothing
//! demands, and has no effect, is left out. Constants are loaded afresh at each use. Linear.
//!
//! An `i32` is zero-extended in its register. A scalar float's upper lanes hold anything.

mod address;
mod atomic;
mod bulk;
mod bytes;
mod call;
mod condition;
mod divide;
mod draft;
mod exceptions;
mod facts;
mod float;
mod integer;
mod lanes;
mod relaxed;
mod state;
mod switch;
mod vector;
mod wide;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::draft::{Source, op};
use self::facts::Facts;
use crate::analysis::Cfg;
use crate::codegen::data::Layout;
use crate::codegen::machine::asm::opcodes::TEST;
use crate::codegen::machine::asm::{Cc, Class, RegSet, Size};
use crate::codegen::machine::convention::{CALLER_SAVED, Convention, class_of};
use crate::codegen::mir::{Field, Inst, Kind, Mir, Operand, Role, Transfer, VReg, VRegData};
use crate::ir::{Block, Exit, Family, FuncId, Function, MemoryId, Module, Op, Prim, Type, Value};
use crate::runtime::abi::Trap;

struct Selector<'a> {
    module: &'a Module,
    layout: &'a Layout,
    function: &'a Function,
    convention: Convention,
    facts: Facts,
    /// Its instructions are in reverse until `finish`.
    mir: Mir,
    /// The register of each value that has been demanded.
    demanded: Vec<Option<VReg>>,
    /// Whether a user reads each load's memory itself.
    absorbed: Vec<bool>,
    /// For each register, the one that it stands for: itself, or the one that its value ended up in.
    aliases: Vec<VReg>,
    constant_numbers: FxHashMap<u128, u32>,
    /// The demanded results of the call that is next to be selected.
    results: SmallVec<[(u32, VReg); 4]>,
    /// What the call that is next to be selected clobbers.
    call_clobbers: RegSet,
    /// The memories whose base the entry must load.
    bases: SmallVec<[(MemoryId, VReg); 1]>,
    /// Where the code that is being selected runs.
    block: Block,
    epoch: u32,
}

pub fn select(module: &Module, layout: &Layout, func: FuncId, function: &Function, cfg: &Cfg) -> Mir {
    let convention = Convention::of(module.signature(func));
    let count = function.value_count();
    let mut selector = Selector {
        module,
        layout,
        function,
        facts: Facts::of(function, cfg),
        mir: Mir {
            insts: Vec::with_capacity(count + 2 * cfg.block_count()),
            operands: Vec::with_capacity(count * 3),
            edge_transfers: vec![0..0; cfg.edge_count()],
            block_starts: vec![0],
            popped: convention.popped,
            has_vectors: function.values().any(|value| function.result_type(value) == Some(Type::V128)),
            ..Mir::default()
        },
        convention,
        demanded: vec![None; count],
        absorbed: vec![false; count],
        aliases: Vec::with_capacity(count * 2),
        constant_numbers: FxHashMap::default(),
        results: SmallVec::new(),
        call_clobbers: CALLER_SAVED,
        bases: SmallVec::new(),
        block: Block::ENTRY,
        epoch: 0,
    };
    cfg.blocks().rev().for_each(|block| selector.select_block(block, cfg));
    selector.finish()
}

fn size_of_type(ty: Type) -> Size {
    Size::of_bits(ty.bits())
}

impl<'a> Selector<'a> {
    fn select_block(&mut self, block: Block, cfg: &Cfg) {
        let function = self.function;
        (self.block, self.epoch) = (block, self.facts.exit_epoch(block));
        for (position, (number, edge)) in cfg.edges(block).zip(&function.blocks[block].edges).enumerate() {
            let start = self.mir.transfers.len() as u32;
            for (&param, &arg) in function.params(edge.target).iter().zip(&function[edge.args]) {
                let arg = self.tested_to_be(arg, position).unwrap_or(arg);
                let transfer = Transfer { param: self.demand(param), arg: self.moved(arg) };
                self.mir.transfers.push(transfer);
            }
            self.mir.edge_transfers[number.index()] = start..self.mir.transfers.len() as u32;
        }

        self.prepend(Selector::exit);
        let insts = &function.blocks[block].insts;
        // The exit has made a tail call already.
        let end = self.tail_call().and_then(|call| insts.iter().rposition(|&inst| inst == call));
        for &inst in insts[..end.unwrap_or(insts.len())].iter().rev() {
            let is_done = self.absorbed[inst.index()] || function.op(inst).effects().is_removable();
            if self.demanded[inst.index()].is_some() || !is_done {
                self.epoch = self.facts.epoch(inst);
                self.prepend(|this| this.instruction(inst));
            }
        }
        self.prepend(|this| if block == Block::ENTRY { this.entry() } else { this.push(Kind::Label, []) });
        self.mir.block_starts.push(self.mir.insts.len() as u32);
    }

    /// Puts what `select` pushes, in that order, before everything selected so far.
    fn prepend(&mut self, select: impl FnOnce(&mut Self)) {
        let start = self.mir.insts.len();
        select(self);
        self.mir.insts[start..].reverse();
    }

    fn instruction(&mut self, inst: Value) {
        let (op, args) = (self.function.op(inst), self.function.args(inst));
        let result = match op {
            Op::Param | Op::Const(_) => unreachable!("{op:?} is in no block"),
            Op::Prim(prim) => Some(self.primitive(inst, prim, args)),
            Op::RefIsNull => Some(self.boolean(inst)),
            Op::RefAsNonNull => Some(self.non_null(args[0], Trap::NullReference)),
            Op::MulHigh { signed } => Some(self.multiply_high(inst, signed)),
            Op::Atomic(atomic, access) => self.atomic(inst, atomic.action(), access),
            Op::Fence => None,
            Op::Select => Some(self.choose(args)),
            Op::ExtractLane { shape, lane, signed } => Some(self.extract_lane(shape, lane, signed, args[0])),
            Op::ReplaceLane { shape, lane } => Some(self.replace_lane(shape, lane, args)),
            Op::Shuffle => Some(self.shuffle(args)),
            Op::Load(_) | Op::GlobalGet(_) => Some(self.load(inst)),
            Op::Store(_) | Op::GlobalSet(_) => return self.store(inst),
            Op::MemoryCopy { to, from } => return self.copy(to, from, args),
            Op::MemoryFill(memory) => return self.fill(memory, args),
            Op::Call(_) | Op::CallIndirect(..) | Op::CallRef(_) => return self.call(inst),
            Op::Caught | Op::Tail => return,
            Op::Throw(tag) => return self.throw(tag, args),
            Op::ThrowRef => return self.rethrow(args[0]),
            Op::Payload(_, position) => Some(self.payload(position, self.function.ty(inst))),
            Op::Exception => Some(self.exception()),
            Op::Result(position) => {
                let vreg = self.demand(inst);
                return self.results.push((position, vreg));
            }
            _ => self.instance_op(op, args),
        };
        if let (Some(result), Some(demanded)) = (result, self.demanded[inst.index()]) {
            self.aliases[demanded.index()] = result;
        }
    }

    fn primitive(&mut self, inst: Value, prim: Prim, args: &[Value]) -> VReg {
        let (from, to) = (prim.shape().ty(), prim.result().ty());
        let is_test =
            prim.family().is_comparison() || matches!(prim.family(), Family::AnyTrue | Family::AllTrue);
        if is_test && to == Type::I32 {
            self.boolean(inst)
        } else if from.is_integer() && to.is_integer() {
            self.integer(inst, prim, args)
        } else if prim.family().is_relaxed() {
            self.relaxed(prim, args)
        } else if from == Type::V128 || to == Type::V128 {
            self.vector(prim, args)
        } else {
            self.float(prim, args)
        }
    }

    fn exit(&mut self) {
        let operands = self.function.operands(self.block);
        match &self.function.blocks[self.block].exit {
            Exit::Jump => self.push(Kind::Jump, []),
            Exit::Branch => {
                let cc = self.condition(operands[0]);
                self.push(Kind::Branch(cc), []);
            }
            Exit::Switch(cases) if self.function.final_suffix(self.block).is_some() => {
                self.catch(operands[0], cases)
            }
            Exit::Return if let Some(call) = self.tail_call() => self.leave_by(call),
            Exit::Switch(cases) => self.switch(operands[0], cases),
            Exit::Return => self.leave(operands),
            Exit::Unreachable => self.push(Kind::Trap(Trap::Unreachable), []),
        }
    }

    /// Puts the instructions in order, and replaces each alias by its register, numbered densely.
    fn finish(self) -> Mir {
        let Selector { mut mir, mut aliases, .. } = self;
        let len = mir.insts.len() as u32;
        mir.insts.reverse();
        mir.block_starts.reverse();
        mir.block_starts.iter_mut().for_each(|start| *start = len - *start);

        let old = std::mem::take(&mut mir.vregs);
        let mut numbers = vec![None; old.len()];
        // An alias is older than its register, or stands for an operand's: in both cases chains end.
        let mut renumber = |vreg: &mut VReg| {
            while aliases[vreg.index()] != *vreg {
                aliases[vreg.index()] = aliases[aliases[vreg.index()].index()];
                *vreg = aliases[vreg.index()];
            }
            *vreg = *numbers[vreg.index()].get_or_insert_with(|| mir.vregs.push(old[*vreg]));
        };
        mir.operands.iter_mut().rev().for_each(|operand| renumber(&mut operand.vreg));
        mir.transfers.iter_mut().flat_map(|Transfer { param, arg }| [param, arg]).for_each(renumber);
        mir
    }

    fn push(&mut self, kind: Kind, operands: impl IntoIterator<Item = Operand>) {
        self.push_clobbering(kind, RegSet::EMPTY, operands);
    }

    fn push_clobbering(&mut self, kind: Kind, clobbers: RegSet, operands: impl IntoIterator<Item = Operand>) {
        let start = self.mir.operands.len() as u32;
        self.mir.operands.extend(operands);
        self.mir.insts.push(Inst { kind, clobbers, operands: start..self.mir.operands.len() as u32 });
    }

    fn trap_if(&mut self, cc: Cc, trap: Trap) {
        self.push(Kind::TrapIf(cc, trap), []);
    }

    fn trap_if_zero(&mut self, vreg: VReg, trap: Trap) {
        op(TEST.wide()).reg(vreg).rm(vreg).run(self);
        self.trap_if(Cc::Equal, trap);
    }

    /// `reference` in a register, once it is known not to be null.
    fn non_null(&mut self, reference: Value, trap: Trap) -> VReg {
        let reference = self.reg(reference);
        self.trap_if_zero(reference, trap);
        reference
    }

    fn temporary(&mut self, class: Class) -> VReg {
        let vreg = self.mir.vregs.push(VRegData { class, constant: None });
        self.aliases.push(vreg);
        vreg
    }

    fn constant_number(&mut self, bits: u128) -> u32 {
        *self.constant_numbers.entry(bits).or_insert_with(|| {
            self.mir.constants.push(bits);
            self.mir.constants.len() as u32 - 1
        })
    }

    /// Loads a constant, which may change the flags.
    fn constant(&mut self, class: Class, bits: u128) -> VReg {
        let (vreg, number) = (self.temporary(class), self.constant_number(bits));
        self.push(Kind::Constant(number), [Operand { vreg, role: Role::Def, field: Field::Reg }]);
        vreg
    }

    /// A constant as the source of a move.
    fn moved_constant(&mut self, class: Class, bits: u128) -> VReg {
        let vreg = self.temporary(class);
        self.mir.vregs[vreg].constant = Some(self.constant_number(bits));
        vreg
    }

    /// The register that `value`, which is no constant, will be computed into.
    fn demand(&mut self, value: Value) -> VReg {
        if let Some(vreg) = self.demanded[value.index()] {
            return vreg;
        }
        let vreg = self.temporary(class_of(self.function.ty(value)));
        *self.demanded[value.index()].insert(vreg)
    }

    /// `value` in a register.
    fn reg(&mut self, value: Value) -> VReg {
        match self.function.constant(value) {
            Some(constant) => self.constant(class_of(constant.ty()), constant.bits()),
            None => self.demand(value),
        }
    }

    /// `value` in a register whose bits above the value's type may be anything.
    fn low(&mut self, value: Value) -> VReg {
        match self.function.as_prim(value) {
            Some((Family::Wrap, &[wide])) => self.reg(wide),
            _ => self.reg(value),
        }
    }

    /// `value` as the source of a move: to a fixed place, or along an edge.
    fn moved(&mut self, value: Value) -> VReg {
        match self.function.constant(value) {
            Some(constant) => self.moved_constant(class_of(constant.ty()), constant.bits()),
            None => self.demand(value),
        }
    }

    /// `value` as an operand that is read at exactly its type's width.
    fn source(&mut self, value: Value) -> Source {
        let ty = self.function.ty(value);
        match self.function.constant(value) {
            // A long integer costs less as an operand than as an instruction of its own.
            Some(constant)
                if class_of(ty) == Class::Xmm
                    || constant.unsigned() >> 32 != 0 && self.imm(value).is_none() =>
            {
                Source::Constant(constant.bits())
            }
            _ => self.source_of_width(value, ty.bits()),
        }
    }

    /// `value` as an operand of which the low `bits` bits are read.
    fn source_of_width(&mut self, value: Value, bits: u32) -> Source {
        if self.absorbable_bits(value) == Some(bits) {
            self.absorb(value).into()
        } else {
            self.low(value).into()
        }
    }

    /// `value` as a sign-extended 32-bit immediate.
    fn imm(&self, value: Value) -> Option<i32> {
        self.function.int(value)?.try_into().ok()
    }

    /// The parts of a primitive, if it has no other user and is close enough for this one to do its work.
    fn as_private_prim(&self, value: Value) -> Option<(Family, &'a [Value])> {
        self.function.as_prim(value).filter(|_| self.facts.has_one_use(value) && self.is_near(value))
    }

    fn is_near(&self, value: Value) -> bool {
        self.facts.is_in(value, self.block)
    }
}
