//! Replacing the operators of newer features by calls of functions that need none.
//!
//! Each function is exact: it has the operator's results, and traps when the operator would, before it writes
//! anything. Sign extension is left to the encoder, which spells it with shifts.

use rustc_hash::FxHashMap;

use crate::ir::*;

/// The features that can be lowered, by their names.
pub const FEATURES: [&str; 3] = ["sign-ext", BULK_MEMORY, SATURATION];
const BULK_MEMORY: &str = "bulk-memory";
const SATURATION: &str = "nontrapping-float-to-int";

/// How much a copy or a fill moves at a time, until less is left.
const WORD: u8 = 8;

pub fn run(program: &mut Program, features: &[String]) {
    let [lowers_bulk, lowers_saturation] =
        [BULK_MEMORY, SATURATION].map(|name| features.iter().any(|it| it == name));
    if !lowers_bulk && !lowers_saturation {
        return;
    }
    let is_lowered = |op: Op| match op {
        Op::MemoryCopy { .. } | Op::MemoryFill(_) => lowers_bulk,
        Op::Prim(prim) if prim.shape().ty() != Type::V128 => {
            matches!(prim.family(), Family::TruncSatS | Family::TruncSatU) && lowers_saturation
        }
        _ => false,
    };
    let mut stand_ins: FxHashMap<Op, FuncId> = FxHashMap::default();
    for func in program.bodies.keys() {
        let Some(mut function) = program.bodies[func].take() else { continue };
        for inst in function.values() {
            let op = function.op(inst);
            if is_lowered(op) {
                let callee = *stand_ins.entry(op).or_insert_with(|| add_stand_in(program, &function, inst));
                function.set_op(inst, Op::Call(callee));
            }
        }
        program.bodies[func] = Some(function);
    }
}

/// Adds a function that does what the operator of `inst` does.
fn add_stand_in(program: &mut Program, user: &Function, inst: Value) -> FuncId {
    let params: Vec<Type> = user.args(inst).iter().map(|&arg| user.ty(arg)).collect();
    let mut function = Function::default();
    function.add_block(&params);
    let name = match user.op(inst) {
        Op::MemoryCopy { to, from } => {
            copy(&mut function, to, from);
            "memory.copy"
        }
        Op::MemoryFill(memory) => {
            fill(&mut function, memory);
            "memory.fill"
        }
        Op::Prim(prim) => {
            saturate(&mut function, prim);
            prim.text()
        }
        op => unreachable!("{op:?} is not lowered"),
    };
    function.compact(Substitution::default());

    let module = &mut program.module;
    let ty = module.types.intern(Signature { params, results: Vec::from_iter(user.result_type(inst)) });
    let origin = module.funcs.len() as u32;
    module.funcs.push(FuncDecl { ty, import: None, name: Some(name.into()), origin, clone: 0 });
    program.bodies.push(Some(function))
}

fn saturate(function: &mut Function, prim: Prim) {
    let (float, integer, signed) = (prim.shape(), prim.result().ty(), prim.family() == Family::TruncSatS);
    let x = function.params(Block::ENTRY)[0];
    let (below, above) = truncation_bounds(float.ty(), integer.bits(), signed);
    let [below, above] = [below, above].map(|bound| {
        let bits = if float.ty() == Type::F32 { (bound as f32).to_bits().into() } else { bound.to_bits() };
        function.add_const(Const::new(float.ty(), bits.into()))
    });
    let least = if signed { -1 << (integer.bits() - 1) } else { 0 };

    let mut block = Block::ENTRY;
    for (family, bound, result) in
        [(Family::FNe, x, 0), (Family::FLe, below, least), (Family::FGe, above, !least)]
    {
        let holds =
            function.append_prim(block, Prim::find(family, float).expect("floats compare"), &[x, bound]);
        let [special, next] = function.branch(block, holds);
        let result = function.add_int(integer, result);
        function.set_exit(special, Exit::Return, &[result], &[]);
        block = next;
    }
    let family = if signed { Family::TruncS } else { Family::TruncU };
    let is_twin =
        |other: &Prim| (other.family(), other.shape(), other.result()) == (family, float, prim.result());
    let trapping = Prim::all().find(is_twin).expect("each saturating conversion has a twin");
    let result = function.append_prim(block, trapping, &[x]);
    function.set_exit(block, Exit::Return, &[result], &[]);
}

fn fill(function: &mut Function, memory: MemoryId) {
    let &[start, byte, len] = function.params(Block::ENTRY) else {
        unreachable!("a fill has three operands")
    };
    let block = check_range(function, Block::ENTRY, memory, start, len);
    let byte = function.append_with_constant(block, Family::And, byte, 0xff);
    let byte = function.append_prim(block, Prim::I64ExtendI32U, &[byte]);
    let word = function.append_with_constant(block, Family::Mul, byte, 0x0101_0101_0101_0101);
    for_each_piece(function, block, len, |function, block, _, left_after, bytes| {
        let address = offset_by(function, block, start, left_after);
        function.append(
            block,
            Op::Store(Access { offset: 0, memory, bytes, signed: false }),
            &[address, word],
            None,
        );
    });
}

fn copy(function: &mut Function, to: MemoryId, from: MemoryId) {
    let &[target, source, len] = function.params(Block::ENTRY) else {
        unreachable!("a copy has three operands")
    };
    let block = check_range(function, Block::ENTRY, to, target, len);
    let block = check_range(function, block, from, source, len);
    let [wide_target, wide_source] = [target, source].map(|address| widen(function, block, address));
    let is_downward = function.append_binary(block, Family::LeU, wide_target, wide_source);
    // Where the ranges overlap, each byte must be read before it is written.
    for (block, starts_low) in function.branch(block, is_downward).into_iter().zip([true, false]) {
        for_each_piece(function, block, len, |function, block, left_before, left_after, bytes| {
            let offset = if starts_low {
                function.append_binary(block, Family::Sub, len, left_before)
            } else {
                left_after
            };
            let access = |memory| Access { offset: 0, memory, bytes, signed: false };
            let [target, source] = [target, source].map(|start| offset_by(function, block, start, offset));
            let piece = function.append(block, Op::Load(access(from)), &[source], Some(Type::I64));
            function.append(block, Op::Store(access(to)), &[target, piece], None);
        });
    }
}

/// Goes through `len` bytes in words and then singly, and returns from the function. `piece` gets how many bytes are
/// left before the piece and after it, and its size.
fn for_each_piece(
    function: &mut Function,
    mut block: Block,
    len: Value,
    piece: impl Fn(&mut Function, Block, Value, Value, u8),
) {
    let mut left = len;
    for bytes in [WORD, 1] {
        let header = function.add_block(&[function.ty(len)]);
        function.jump(block, header, &[left]);
        left = function.params(header)[0];
        let has_piece = function.append_with_constant(header, Family::GeU, left, bytes.into());
        let [body, done] = function.branch(header, has_piece);
        let left_after = function.append_with_constant(body, Family::Sub, left, bytes.into());
        piece(function, body, left, left_after, bytes);
        function.jump(body, header, &[left_after]);
        block = done;
    }
    function.set_exit(block, Exit::Return, &[], &[]);
}

/// Traps unless `len` bytes from `start` lie within `memory`, and returns the block in which they do.
fn check_range(function: &mut Function, block: Block, memory: MemoryId, start: Value, len: Value) -> Block {
    let address_type = function.ty(start);
    let pages = function.append(block, Op::MemorySize(memory), &[], Some(address_type));
    let [pages, start, len] = [pages, start, len].map(|value| widen(function, block, value));
    let size = function.append_with_constant(block, Family::Shl, pages, 16);
    let room = function.append_binary(block, Family::Sub, size, start);
    let starts_outside = function.append_binary(block, Family::GtU, start, size);
    let is_too_long = function.append_binary(block, Family::GtU, len, room);
    let is_outside = function.append_binary(block, Family::Or, starts_outside, is_too_long);
    let [outside, inside] = function.branch(block, is_outside);

    // No memory has this byte, so the load raises the very trap that the operator would.
    let last_address = function.add_int(address_type, -1);
    let beyond = Access { offset: 1, memory, bytes: 1, signed: false };
    function.append(outside, Op::Load(beyond), &[last_address], Some(Type::I32));
    inside
}

fn widen(function: &mut Function, block: Block, value: Value) -> Value {
    if function.ty(value) == Type::I64 {
        value
    } else {
        function.append_prim(block, Prim::I64ExtendI32U, &[value])
    }
}

/// A length has 32 bits unless both memories have 64.
fn offset_by(function: &mut Function, block: Block, start: Value, mut offset: Value) -> Value {
    if function.ty(start) == Type::I64 {
        offset = widen(function, block, offset);
    }
    function.append_binary(block, Family::Add, start, offset)
}
