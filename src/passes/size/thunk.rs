//! Thunks: functions that do nothing but call a body that they share.

use crate::ir::{Block, Const, Exit, FuncId, Function, Op, Program, Substitution};

/// Rough costs in bytes: of an instruction or a block with its operands, of a thunk, and of each parameter
/// and constant that the thunk passes on.
const INST_BYTES: usize = 4;
const THUNK_BYTES: usize = 8;
const PARAM_BYTES: usize = 2;
const CONSTANT_BYTES: usize = 3;

/// Whether the bodies of `class` are larger than one of them and so many `thunks`, which each pass so many
/// `constants`.
pub fn saves_bytes(program: &Program, class: &[FuncId], thunks: usize, constants: usize) -> bool {
    let body = program.bodies[class[0]].as_ref().expect("only functions with bodies are merged");
    let thunk = THUNK_BYTES + body.params(Block::ENTRY).len() * PARAM_BYTES + constants * CONSTANT_BYTES;
    (class.len() - 1) * body.size() * INST_BYTES > thunks * thunk
}

/// Makes `func` pass its parameters to `callee`, with `constants` after them.
pub fn replace_body(program: &mut Program, func: FuncId, callee: FuncId, constants: &[Const]) {
    let signature = program.module.signature(func);
    let function = program.bodies[func].as_mut().expect("only functions with bodies are merged");
    *function = Function::standing_for(function);
    let entry = function.add_block(&signature.params);
    let mut args = function.params(entry).to_vec();
    for &constant in constants {
        args.push(function.add_const(constant));
    }
    let results = function.append_call(entry, Op::Call(callee), &args, signature);
    function.set_exit(entry, Exit::Return, &results, &[]);
    function.compact(Substitution::default());
}
