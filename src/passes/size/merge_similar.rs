//! Gives functions that differ only in constants one body, when the aim is size.
//!
//! ```text
//! f(x) = g(x, 1) + 7        f(x) = shared(x, 1)
//! h(x) = g(x, 2) + 7   =>   h(x) = shared(x, 2)      shared(x, c) = g(x, c) + 7
//! ```
//!
//! Each function stays, as a thunk that passes its own constants, so references that differed still do.
//! Linear.

use rustc_hash::FxHashMap;

use super::outline::{self, Operand, Outline};
use super::thunk;
use crate::ir::*;
use crate::passes::{Context, edit};

/// The most parameters that a shared body may gain, and the most that engines allow it in all.
const MAX_NEW_PARAMS: usize = 24;
const MAX_PARAMS: usize = 1000;

pub fn run(program: &mut Program, context: &Context) {
    if !context.merges {
        return;
    }
    for class in outline::classes(program, |outline| outline.words) {
        let params = differences(program, &class);
        let total = program.module.signature(class[0]).params.len() + params.len();
        let fits = (1..=MAX_NEW_PARAMS).contains(&params.len()) && total <= MAX_PARAMS;
        if !fits || !thunk::saves_bytes(program, &class, class.len(), params.len()) {
            continue;
        }
        let shared = add_shared_body(program, class[0], &params, context);
        for (member, &func) in class.iter().enumerate() {
            let constants: Vec<Const> = params.iter().map(|param| param.constants[member]).collect();
            thunk::replace_body(program, func, shared, &constants);
        }
    }
}

/// A parameter that the shared body gains.
struct NewParam {
    /// What each member of the class passes for it.
    constants: Vec<Const>,
    /// The operands that it stands for, in the first member.
    operands: Vec<Operand>,
}

/// A parameter for each operand in which the members of `class` differ. Operands that vary alike share one.
fn differences(program: &Program, class: &[FuncId]) -> Vec<NewParam> {
    let outlines: Vec<Outline> = class.iter().map(|&func| Outline::of(program, func)).collect();
    let mut params: Vec<NewParam> = vec![];
    let mut positions: FxHashMap<Vec<Const>, usize> = FxHashMap::default();
    for (index, &operand) in outlines[0].operands.iter().enumerate() {
        let constants: Vec<Const> = outlines.iter().map(|outline| outline.constants[index]).collect();
        if constants.iter().all(|&constant| constant == constants[0]) {
            continue;
        }
        let position = *positions.entry(constants.clone()).or_insert(params.len());
        if position == params.len() {
            params.push(NewParam { constants, operands: vec![] });
        }
        params[position].operands.push(operand);
    }
    params
}

/// Adds a copy of `model` that has `params` after its own.
fn add_shared_body(program: &mut Program, model: FuncId, params: &[NewParam], context: &Context) -> FuncId {
    let mut body = program.bodies[model].clone().expect("only functions with bodies have outlines");
    let mut signature = program.module.signature(model).clone();
    let mut values = vec![];
    for param in params {
        let ty = param.constants[0].ty();
        let value = body.add_param(ty);
        for &Operand { list, position } in &param.operands {
            body[list][position] = value;
        }
        signature.params.push(ty);
        values.push(value);
    }
    body.blocks[Block::ENTRY].params = body.extended_list(body.blocks[Block::ENTRY].params, values);
    body.compact(Substitution::default());

    let shared = edit::add_clone(program, model, body, context.next_clone());
    program.module.funcs[shared].ty = program.module.types.intern(signature);
    shared
}
