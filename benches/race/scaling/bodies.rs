//! The functions of each generated shape, for a size `n`. Every value comes from memory or from the
//! parameter `x`, and ends up in memory or in the result.

use wasm_encoder::{BlockType, Function, InstructionSink, ValType};

use super::module::{FIRST, Parts, SHAPE_TYPE, read_input, word};

/// The index of each function's parameter. Its locals are numbered from 1.
pub const X: u32 = 0;
/// The address of the first input.
const INPUTS: i32 = 16;
/// A word that lies past all those that a shape reaches from `x` by its size.
const FAR_WORD: u32 = 100_000;

/// Writes the `index`th piece of some repeated code.
type Piece = fn(&mut InstructionSink, u32);

pub fn nested_blocks(n: u32) -> Parts {
    one_function(0, |code| {
        for index in 0..n {
            code.block(BlockType::Empty);
            update(code, index);
            code.local_get(X).br_if(0);
        }
        for index in n..2 * n {
            code.end();
            update(code, index);
        }
        code.local_get(X);
    })
}

pub fn nested_ifs(n: u32) -> Parts {
    one_function(0, |code| {
        for index in 0..n {
            code.local_get(X).if_(BlockType::Empty);
            update(code, index);
        }
        for index in 0..n {
            code.end().local_get(X).local_get(X).i32_store(word(index));
        }
        code.local_get(X);
    })
}

pub fn nested_loops(n: u32) -> Parts {
    one_function(0, |code| {
        for index in 0..n {
            code.loop_(BlockType::Empty);
            update(code, index);
        }
        for index in n..2 * n {
            update(code, index);
            code.local_get(X).br_if(0).end();
        }
        code.local_get(X);
    })
}

pub fn br_table(n: u32) -> Parts {
    one_function(0, |code| {
        dispatch_loop(code, n, update);
        code.local_get(X);
    })
}

pub fn live_in_block(n: u32) -> Parts {
    live_over(n, |_, _| {})
}

pub fn live_over_calls(n: u32) -> Parts {
    live_over(n, |code, _| read_input(code))
}

pub fn live_over_blocks(n: u32) -> Parts {
    live_over(n, conditional_store)
}

/// Loads `n` values, overwrites where they may have come from, does `between` `n` times, and combines them.
fn live_over(n: u32, between: Piece) -> Parts {
    one_function(n, |code| {
        for local in 1..=n {
            code.local_get(X).i32_load(word(local)).local_set(local);
        }
        read_input(code);
        for index in 0..n {
            between(code, index);
        }
        combine_locals(code, n);
    })
}

pub fn stores_loads(n: u32) -> Parts {
    stores_then_loads(n, |_, _| {})
}

pub fn stores_blocks_loads(n: u32) -> Parts {
    stores_then_loads(n, conditional_store)
}

fn stores_then_loads(n: u32, between: Piece) -> Parts {
    one_function(0, |code| {
        for index in 0..n {
            code.local_get(X).local_get(X).i32_const(index as i32).i32_xor().i32_store(word(index));
        }
        for index in 0..n {
            between(code, index);
        }
        code.local_get(X);
        for index in 0..n {
            code.local_get(X).i32_load(word(index)).i32_rotl();
        }
    })
}

/// Each local starts as zero, may be set from the one before it, and is carried around a loop.
pub fn locals(n: u32) -> Parts {
    one_function(n, |code| {
        code.loop_(BlockType::Empty);
        for local in 1..=n {
            input(code, local);
            code.if_(BlockType::Empty).local_get(local - 1).local_get(local).i32_add().local_set(local).end();
        }
        code.local_get(n).br_if(0).end().local_get(n - 1);
    })
}

/// One block has `n` exits, and a local is set before each.
pub fn locals_exits(n: u32) -> Parts {
    one_function(n, |code| {
        code.block(BlockType::Empty);
        for local in 1..=n {
            input(code, local);
            code.local_set(local);
            input(code, n + local);
            code.br_if(0);
        }
        code.end();
        combine_locals(code, n);
    })
}

/// An interpreter whose `n` arms each set a local of their own.
pub fn locals_dispatch(n: u32) -> Parts {
    let arm: Piece = |code, index| {
        code.local_get(index).local_get(index + 1).i32_add().local_set(index + 1);
        update(code, index);
    };
    one_function(n, |code| {
        dispatch_loop(code, n, arm);
        combine_locals(code, n);
    })
}

pub fn call_chain(n: u32) -> Parts {
    let mut functions: Vec<_> = (1..n).map(|next| conditional_caller(next - 1, FIRST + next)).collect();
    functions.push(leaf(n - 1));
    Parts { functions, ..Parts::default() }
}

pub fn call_cycle(n: u32) -> Parts {
    let functions = (0..n).map(|index| conditional_caller(index, FIRST + (index + 1) % n)).collect();
    Parts { functions, ..Parts::default() }
}

fn conditional_caller(index: u32, callee: u32) -> Function {
    function(0, |code| {
        update(code, index);
        code.local_get(X).if_(BlockType::Empty);
        code.local_get(X).local_get(X).call(callee).i32_store(word(index));
        code.end().local_get(X);
    })
}

/// Each function does nothing but call the next, so it is no larger than a call of it.
pub fn forwarding_chain(n: u32) -> Parts {
    let mut functions = vec![];
    for next in 1..n {
        functions.push(function(0, |code| {
            code.local_get(X).call(FIRST + next);
        }));
    }
    functions.push(leaf(0));
    Parts { functions, ..Parts::default() }
}

/// There is one indirect call through each of `n` tables.
pub fn tables(n: u32) -> Parts {
    /// Too many for the calls to be made direct.
    const TARGETS: u32 = 5;
    let mut functions = vec![function(0, |code| {
        for table in 0..n {
            code.local_get(X).local_get(X).call_indirect(table, SHAPE_TYPE).local_set(X);
        }
        code.local_get(X);
    })];
    functions.extend((0..TARGETS).map(leaf));
    Parts { functions, tables: n, ..Parts::default() }
}

/// Each of `n` functions writes a global of its own.
pub fn global_writers(n: u32) -> Parts {
    let mut functions = vec![function(0, |code| {
        code.local_get(X);
        for global in 0..n {
            code.call(FIRST + 1 + global);
        }
        for global in 0..n {
            code.global_get(global).i32_rotl();
        }
    })];
    for global in 0..n {
        functions.push(function(0, |code| {
            code.local_get(X).global_set(global).local_get(X).i32_load(word(global));
        }));
    }
    Parts { functions, globals: n, ..Parts::default() }
}

/// A tiny function, with a name that grows with `n`, is called `n` times.
pub fn long_name(n: u32) -> Parts {
    let caller = function(0, |code| {
        code.local_get(X);
        for _ in 0..n {
            code.call(FIRST + 1);
        }
    });
    let callee = function(0, |code| {
        code.local_get(X).i32_load(word(0));
    });
    let name = Some((FIRST + 1, "name".repeat(n as usize)));
    Parts { functions: vec![caller, callee], name, ..Parts::default() }
}

pub fn function(locals: u32, body: impl FnOnce(&mut InstructionSink)) -> Function {
    let mut function = Function::new([(locals, ValType::I32)]);
    body(&mut function.instructions());
    function.instructions().end();
    function
}

fn one_function(locals: u32, body: impl FnOnce(&mut InstructionSink)) -> Parts {
    Parts { functions: vec![function(locals, body)], ..Parts::default() }
}

/// A function that calls nothing, and differs for each `index`.
fn leaf(index: u32) -> Function {
    function(0, |code| {
        update(code, index);
        code.local_get(X);
    })
}

/// Pushes an input that differs for each `index`.
pub fn input(code: &mut InstructionSink, index: u32) {
    code.i32_const(INPUTS).i32_load(word(index));
}

/// `x = x * 3 + input`
fn update(code: &mut InstructionSink, index: u32) {
    code.local_get(X).i32_const(3).i32_mul();
    input(code, index);
    code.i32_add().local_set(X);
}

/// Two more blocks, with a store that is apart from those at `x`.
fn conditional_store(code: &mut InstructionSink, index: u32) {
    input(code, index);
    code.if_(BlockType::Empty).local_get(X).local_get(X).i32_store(word(FAR_WORD + index)).end();
}

/// Pushes a value that depends on `x` and on each of `n` locals.
fn combine_locals(code: &mut InstructionSink, n: u32) {
    code.local_get(X);
    for local in 1..=n {
        code.local_get(local).i32_rotl();
    }
}

/// An interpreter's loop, which goes to one of `n` arms by the word at `x`, and ends on any other word.
fn dispatch_loop(code: &mut InstructionSink, n: u32, arm: Piece) {
    code.loop_(BlockType::Empty);
    for _ in 0..=n {
        code.block(BlockType::Empty);
    }
    code.local_get(X).i32_load(word(0)).br_table(0..n, n);
    for index in 0..n {
        code.end();
        arm(code, index);
        code.br(n - index);
    }
    code.end().end();
}
