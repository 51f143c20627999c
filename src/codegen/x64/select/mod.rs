//! Instruction selection: a function's IR to machine IR, by covering trees.
//!
//! It runs backward, so each value's users are selected before it. A user either *demands* a value in a
//! register or does the value's work itself, as an address, a memory operand or a condition. What nothing
//! demands, and has no effect, is left out. Constants are loaded afresh at each use. Linear.
//!
//! An `i32` is zero-extended in its register. A scalar float's upper lanes hold anything.

mod address;
mod arrays;
mod atomic;
mod avx;
mod bulk;
mod bytes;
mod call;
mod casts;
mod condition;
mod counters;
mod divide;
mod draft;
mod exceptions;
mod facts;
mod float;
mod integer;
mod lanes;
mod objects;
mod relaxed;
mod state;
mod switch;
mod vector;
mod wide;

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::draft::{Source, op};
use self::facts::Facts;
use crate::analysis::Cfg;
use crate::codegen::clobbers::Clobbers;
use crate::codegen::data::{DataLayout, Record};
use crate::codegen::machine::asm::opcodes::TEST;
use crate::codegen::machine::asm::{Cc, Class, RegSet, Size, Width};
use crate::codegen::machine::convention::{Convention, class_of};
use crate::codegen::mir::{Field, Inst, Kind, Mir, Operand, Role, Transfer, VReg, VRegData};
use crate::ir::{
    Block, Exit, Family, FuncId, Function, Gc, MemoryId, Module, Op, Position, Prim, Type, Value,
};
use crate::runtime::abi::{Helper, Trap};
use crate::support::UnionFind;

struct Selector<'a> {
    module: &'a Module,
    layout: &'a DataLayout,
    function: &'a Function,
    convention: Convention,
    facts: Facts,
    /// Its instructions are in reverse until `finish`.
    mir: Mir,
    /// The register of each value that has been demanded.
    demanded: SecondaryMap<Value, Option<VReg>>,
    /// The loads whose user reads the memory itself.
    absorbed: EntitySet<Value>,
    /// A demanded register is an alias of the one that its value ends up in, which leads their set.
    aliases: UnionFind<VReg>,
    constant_numbers: FxHashMap<u128, u32>,
    /// The demanded results of the call that is next to be selected.
    results: SmallVec<[(u32, VReg); 4]>,
    clobbers: &'a Clobbers,
    /// Whether the call that is next to be selected has handlers.
    call_catches: bool,
    /// The memories whose base the entry must load.
    bases: SmallVec<[(MemoryId, VReg); 1]>,
    /// Where the code that is being selected runs.
    block: Block,
    epoch: u32,
    /// The position that new instructions get.
    position: Position,
    /// Whether the instruction that is being selected yields or stores a `v256`.
    is_ymm: bool,
    /// Whether any instruction of the function does.
    has_ymm: bool,
}

pub fn select(
    module: &Module,
    layout: &DataLayout,
    clobbers: &Clobbers,
    func: FuncId,
    function: &Function,
    cfg: &Cfg,
) -> Mir {
    let convention = Convention::of(module.signature(func));
    let count = function.value_count();
    let has_type = |ty| function.values().any(|value| function.result_type(value) == Some(ty));
    let mut selector = Selector {
        module,
        layout,
        function,
        facts: Facts::of(module, function, cfg, layout.has_threads()),
        mir: Mir {
            vregs: PrimaryMap::with_capacity(count * 2),
            insts: Vec::with_capacity(count + 2 * cfg.block_count()),
            operands: Vec::with_capacity(count * 3),
            edge_transfers: vec![0..0; cfg.edge_count()],
            block_starts: vec![0],
            popped: convention.popped,
            has_vectors: has_type(Type::V128),
            checks_stack: layout.is_hosted(),
            ..Mir::default()
        },
        convention,
        demanded: SecondaryMap::with_capacity(count),
        absorbed: EntitySet::with_capacity(count),
        aliases: UnionFind::default(),
        constant_numbers: FxHashMap::default(),
        results: SmallVec::new(),
        clobbers,
        call_catches: false,
        bases: SmallVec::new(),
        block: Block::ENTRY,
        epoch: 0,
        position: Position::UNKNOWN,
        is_ymm: false,
        has_ymm: has_type(Type::V256),
    };
    for block in cfg.blocks().rev() {
        selector.select_block(block, cfg);
    }
    selector.finish()
}

fn size_of_type(ty: Type) -> Size {
    Size::of_bits(ty.bits())
}

impl<'a> Selector<'a> {
    fn select_block(&mut self, block: Block, cfg: &Cfg) {
        let function = self.function;
        let data = &function.blocks[block];
        self.block = block;
        self.epoch = self.facts.exit_epoch(block);
        self.position = data.exit_position;
        for (number, (id, edge)) in cfg.edges(block).zip(&data.edges).enumerate() {
            let start = self.mir.transfers.len() as u32;
            for (&param, &arg) in function.params(edge.target).iter().zip(&function[edge.args]) {
                let arg = self.tested_to_be(arg, number).unwrap_or(arg);
                let transfer = Transfer { param: self.demand(param), arg: self.moved(arg) };
                self.mir.transfers.push(transfer);
            }
            self.mir.edge_transfers[id.index()] = start..self.mir.transfers.len() as u32;
        }

        self.prepend(Selector::exit);
        // The exit has made a tail call already.
        let end = self.tail_call().and_then(|call| data.insts.iter().rposition(|&inst| inst == call));
        for &inst in data.insts[..end.unwrap_or(data.insts.len())].iter().rev() {
            let has_effect_left =
                !self.absorbed.contains(inst) && !function.op(inst).effects().is_removable();
            if self.demanded[inst].is_some() || has_effect_left {
                self.epoch = self.facts.epoch(inst);
                self.position = function.position(inst);
                self.is_ymm = function.result_type(function.accessed_value(inst)) == Some(Type::V256);
                self.prepend(|this| this.instruction(inst));
                self.is_ymm = false;
            }
        }
        if block == Block::ENTRY {
            self.position = function.entry_position;
            self.prepend(Selector::entry);
        } else {
            self.position = Position::UNKNOWN;
            self.push(Kind::Label, []);
        }
        self.mir.block_starts.push(self.mir.insts.len() as u32);
    }

    /// Puts what `select` pushes, in that order, before everything selected so far.
    fn prepend(&mut self, select: impl FnOnce(&mut Self)) {
        let start = self.mir.insts.len();
        select(self);
        self.mir.insts[start..].reverse();
    }

    /// Every operator has its arm here, so that the compiler points at this match when one is added.
    fn instruction(&mut self, inst: Value) {
        let (op, args) = (self.function.op(inst), self.function.args(inst));
        let layout = self.layout;
        let (memory, table) = (|id| layout.memories[id], |id| layout.tables[id].record);
        let (data, elem) = (|id| layout.datas[id], |id| layout.elems[id]);
        let result = match op {
            Op::Param | Op::Const(_) => unreachable!("{op:?} is in no block"),
            Op::Wide(_) => unreachable!("only the encoder makes {op:?}"),
            Op::Prim(prim) => self.primitive(inst, prim, args),
            Op::Select => self.choose(args),
            Op::MulHigh { signed } => self.multiply_high(inst, signed),
            Op::ExtractLane { shape, lane, signed } => self.extract_lane(shape, lane, signed, args[0]),
            Op::ReplaceLane { shape, lane } => self.replace_lane(shape, lane, args),
            Op::Shuffle => self.shuffle(args),
            Op::Avx(operator) => self.avx_operator(operator, args),

            Op::Load(_) | Op::GlobalGet(_) => self.load(inst),
            Op::Store(_) | Op::GlobalSet(_) => return self.store(inst),
            Op::Atomic(atomic, access) => match self.atomic(inst, atomic.action(), access) {
                Some(result) => result,
                None => return,
            },
            Op::Fence => return self.fence(),
            Op::MemorySize(id) => self.memory_size(id),
            Op::MemoryGrow(id) => self.memory_grow(id, args),
            Op::MemoryCopy { to, from } => return self.copy(to, from, args),
            Op::MemoryFill(id) => return self.fill(id, args),
            Op::MemoryInit(to, from) => {
                return self.on_range(Helper::MemoryInit, &[memory(to), data(from)], args);
            }
            Op::DataDrop(id) => return self.drop_segment(data(id)),

            Op::RefFunc(func) => self.pointer(Record::Own(layout.func_refs[&func])),
            Op::RefIsNull => self.boolean(inst),
            Op::RefAsNonNull => self.non_null(args[0], Trap::NullReference),
            Op::Gc(gc) => match self.gc(inst, gc, args) {
                Some(result) => result,
                None => return,
            },
            Op::TableGet(id) => self.table_get(id, args[0]),
            Op::TableSet(id) => return self.table_set(id, args[0], args[1]),
            Op::TableSize(id) => self.table_size(id),
            Op::TableGrow(id) => self.table_grow(id, args),
            Op::TableFill(id) => return self.on_range(Helper::TableFill, &[table(id)], args),
            Op::TableCopy { to, from } => {
                return self.on_range(Helper::TableCopy, &[table(to), table(from)], args);
            }
            Op::TableInit(to, from) => {
                return self.on_range(Helper::TableInit, &[table(to), elem(from)], args);
            }
            Op::ElemDrop(id) => return self.drop_segment(elem(id)),

            Op::Call(_) | Op::CallIndirect(..) | Op::CallRef(_) => return self.call(inst),
            Op::Result(number) => {
                let vreg = self.demand(inst);
                return self.results.push((number, vreg));
            }
            // The block's exit does the work of a suffix.
            Op::Caught | Op::Tail => return,
            Op::Throw(tag) => return self.throw(tag, args),
            Op::ThrowRef => return self.rethrow(args[0]),
            Op::Payload(tag, number) => self.payload(tag, number, self.function.ty(inst)),
            Op::Exception => self.exception(),

            Op::Count(counter) => return self.count(counter, args[0]),
            Op::Sample(counter) => return self.sample(counter, args[0]),
        };
        if let Some(demanded) = self.demanded[inst] {
            self.aliases.merge_into(demanded, result);
        }
    }

    /// Likewise, every family has its arm here, which names the file that selects it.
    fn primitive(&mut self, inst: Value, prim: Prim, args: &[Value]) -> VReg {
        use Family::*;
        let is_vector = prim.shape().ty() == Type::V128 || prim.result().ty() == Type::V128;
        match prim.family() {
            AnyTrue | AllTrue => self.boolean(inst),
            Eq | Ne | LtS | LtU | GtS | GtU | LeS | LeU | GeS | GeU | FEq | FNe | FLt | FGt | FLe | FGe => {
                if is_vector {
                    self.vector(prim, args)
                } else {
                    self.boolean(inst)
                }
            }
            Add | Sub | Mul | DivS | DivU | RemS | RemU | And | Or | Xor | Shl | ShrS | ShrU | Rotl
            | Rotr | Clz | Ctz | Popcnt | Extend8S | Extend16S | Extend32S | Wrap | ExtendS | ExtendU => {
                if is_vector {
                    self.vector(prim, args)
                } else {
                    self.integer(inst, prim, args)
                }
            }
            FAdd | FSub | FMul | FDiv | FMin | FMax | PMin | PMax | FCopysign | FAbs | FNeg | FSqrt
            | FCeil | FFloor | FTrunc | FNearest | TruncS | TruncU | TruncSatS | TruncSatU | ConvertS
            | ConvertU | Demote | Promote | Reinterpret => {
                if is_vector {
                    self.vector(prim, args)
                } else {
                    self.float(prim, args)
                }
            }
            Abs | Neg | MinS | MinU | MaxS | MaxU | AddSatS | AddSatU | SubSatS | SubSatU | AvgrU
            | Q15MulrSatS | Not | AndNot | Bitselect | Splat | Swizzle | Bitmask | NarrowS | NarrowU
            | ExtendLowS | ExtendLowU | ExtendHighS | ExtendHighU | ExtMulLowS | ExtMulLowU | ExtMulHighS
            | ExtMulHighU | ExtAddPairwiseS | ExtAddPairwiseU | DotS => self.vector(prim, args),
            RelaxedSwizzle | RelaxedTruncS | RelaxedTruncU | RelaxedMadd | RelaxedNmadd
            | RelaxedLaneselect | RelaxedMin | RelaxedMax | RelaxedQ15MulrS | RelaxedDot | RelaxedDotAdd => {
                self.relaxed(prim, args)
            }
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
        for start in &mut mir.block_starts {
            *start = len - *start;
        }

        let old = std::mem::take(&mut mir.vregs);
        let mut numbers: SecondaryMap<VReg, Option<VReg>> = SecondaryMap::with_capacity(old.len());
        let mut renumber = |vreg: &mut VReg| {
            let leader = aliases.find(*vreg);
            *vreg = *numbers[leader].get_or_insert_with(|| mir.vregs.push(old[leader]));
        };
        for operand in mir.operands.iter_mut().rev() {
            renumber(&mut operand.vreg);
        }
        for transfer in &mut mir.transfers {
            renumber(&mut transfer.param);
            renumber(&mut transfer.arg);
        }
        mir
    }

    fn push(&mut self, kind: Kind, operands: impl IntoIterator<Item = Operand>) {
        self.push_clobbering(kind, RegSet::EMPTY, operands);
    }

    fn push_clobbering(&mut self, kind: Kind, clobbers: RegSet, operands: impl IntoIterator<Item = Operand>) {
        let start = self.mir.operands.len() as u32;
        self.mir.operands.extend(operands);
        let operands = start..self.mir.operands.len() as u32;
        self.mir.insts.push(Inst { kind, clobbers, operands, position: self.position });
    }

    /// Gives `position` to the instructions that `select` pushes.
    fn at<T>(&mut self, position: Position, select: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.position, position);
        let result = select(self);
        self.position = outer;
        result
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
        let width = if self.is_ymm && class == Class::Xmm { Width::Ymm } else { class.width() };
        self.mir.vregs.push(VRegData { width, constant: None })
    }

    fn constant_number(&mut self, bits: u128) -> u32 {
        *self.constant_numbers.entry(bits).or_insert_with(|| {
            self.mir.constants.push(bits);
            self.mir.constants.len() as u32 - 1
        })
    }

    /// Loads a constant, which may change the flags.
    fn constant(&mut self, class: Class, bits: u128) -> VReg {
        if self.is_ymm && class == Class::Xmm && bits != 0 {
            return self.constant_in_each_half(bits);
        }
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
        if let Some(vreg) = self.demanded[value] {
            return vreg;
        }
        let ty = self.function.ty(value);
        let width = if ty == Type::V256 { Width::Ymm } else { class_of(ty).width() };
        let vreg = self.mir.vregs.push(VRegData { width, constant: None });
        self.demanded[value] = Some(vreg);
        vreg
    }

    /// `value` in a register.
    fn reg(&mut self, value: Value) -> VReg {
        match self.function.constant(value) {
            Some(constant) => self.constant(class_of(constant.ty()), constant.bits()),
            None => self.computed(value),
        }
    }

    /// The address of a constant object is loaded afresh at each use, which keeps the flags.
    fn computed(&mut self, value: Value) -> VReg {
        match self.function.op(value) {
            Op::Gc(Gc::Object(id)) => self.object(id),
            _ => self.demand(value),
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

    /// A float or a vector as an operand of which all 128 bits are read.
    fn whole(&mut self, value: Value) -> Source {
        match self.function.constant(value) {
            Some(constant) => Source::Constant(constant.bits()),
            None => self.source_of_width(value, 128),
        }
    }

    /// `value` as an operand of which the low `bits` bits are read.
    fn source_of_width(&mut self, value: Value, bits: u32) -> Source {
        if self.absorbable_bits(value) == Some(bits) { self.absorb(value) } else { self.low(value).into() }
    }

    /// `value` as a sign-extended 32-bit immediate.
    fn imm(&self, value: Value) -> Option<i32> {
        self.function.int(value)?.try_into().ok()
    }

    /// The parts of a primitive, if it has no other user and is close enough for this one to do its work.
    fn as_private_prim(&self, value: Value) -> Option<(Family, &'a [Value])> {
        if self.facts.has_one_use(value) && self.is_near(value) { self.function.as_prim(value) } else { None }
    }

    /// Whether `value` is computed in the present block.
    fn is_near(&self, value: Value) -> bool {
        self.facts.is_in(value, self.block)
    }
}
