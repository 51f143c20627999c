//! The shapes that are made of exception handlers.

use wasm_encoder::{BlockType, Catch, Function, InstructionSink, ValType};

use super::bodies::{X, function, input};
use super::module::{FIRST, Parts, word};

/// A block that receives an exception's payload.
const HANDLER: BlockType = BlockType::Result(ValType::I32);

/// One `try_table` has `n` clauses, and `n` calls inside it.
pub fn try_clauses(n: u32) -> Parts {
    let catcher = function(0, |code| {
        for _ in 0..n {
            code.block(HANDLER);
        }
        code.try_table(BlockType::Empty, (0..n).map(|tag| Catch::One { tag, label: tag }));
        for _ in 0..n {
            call_thrower(code);
        }
        code.end().local_get(X);
        for index in 0..n {
            code.end();
            handle(code, index);
        }
    });
    Parts { functions: vec![catcher, thrower(n)], tags: n, ..Parts::default() }
}

/// `n` nested `try_table`s each have a tag and a call of their own.
pub fn try_nested(n: u32) -> Parts {
    let catcher = function(0, |code| {
        for tag in 0..n {
            code.block(HANDLER).try_table(HANDLER, [Catch::One { tag, label: 0 }]);
            call_thrower(code);
        }
        code.local_get(X);
        for index in 0..n {
            code.end().end();
            handle(code, index);
        }
    });
    Parts { functions: vec![catcher, thrower(n)], tags: n, ..Parts::default() }
}

/// One `try` has `n` calls and `n` clauses.
pub fn legacy_clauses(n: u32) -> Parts {
    legacy(n, |code| {
        code.try_(BlockType::Empty);
        for _ in 0..n {
            call_thrower(code);
        }
        for tag in 0..n {
            catch(code, tag);
        }
        code.end();
    })
}

/// `n` nested `try`s each have a tag and a call of their own.
pub fn legacy_nested(n: u32) -> Parts {
    legacy(n, |code| {
        open_tries(code, n);
        for tag in 0..n {
            catch(code, tag);
            code.end();
        }
    })
}

/// `n` nested `try`s each clean up and throw again, as C++ does for `n` objects in one scope.
pub fn legacy_cleanups(n: u32) -> Parts {
    legacy(2, |code| {
        open_tries(code, n);
        for index in 0..n {
            clean_up(code, index);
            call_thrower(code);
        }
    })
}

/// `n` such `try`s follow each other, with a call between them that has no handler.
pub fn legacy_in_a_row(n: u32) -> Parts {
    legacy(2, |code| {
        for index in 0..n {
            open_tries(code, 1);
            clean_up(code, index);
            call_thrower(code);
        }
    })
}

/// In the midst of `n` nested `try`s, a call is delegated to each of them.
pub fn legacy_delegates(n: u32) -> Parts {
    legacy(2, |code| {
        open_tries(code, n);
        for depth in 0..n {
            open_tries(code, 1);
            code.delegate(depth);
        }
        for index in 0..n {
            clean_up(code, index);
        }
    })
}

/// In the midst of `n` nested `catch`es, the exception of any of them may be thrown again.
pub fn legacy_rethrows(n: u32) -> Parts {
    legacy(2, |code| {
        for _ in 0..n {
            open_tries(code, 1);
            code.catch_all();
        }
        for depth in 0..n {
            input(code, depth);
            code.if_(BlockType::Empty).rethrow(depth + 1).end();
        }
        for _ in 0..n {
            code.end();
        }
    })
}

/// A function that runs `body` and returns `x`, and one that throws so many tags.
fn legacy(tags: u32, body: impl FnOnce(&mut InstructionSink)) -> Parts {
    let catcher = function(0, |code| {
        body(code);
        code.local_get(X);
    });
    Parts { functions: vec![catcher, thrower(tags)], tags, ..Parts::default() }
}

/// Opens `count` `try`s, with a call in each.
fn open_tries(code: &mut InstructionSink, count: u32) {
    for _ in 0..count {
        code.try_(BlockType::Empty);
        call_thrower(code);
    }
}

fn catch(code: &mut InstructionSink, tag: u32) {
    code.catch(tag);
    handle(code, tag);
    code.local_set(X);
}

/// Ends a `try` with a clause that stores `x` and throws again.
fn clean_up(code: &mut InstructionSink, index: u32) {
    code.catch_all().local_get(X).local_get(X).i32_store(word(index)).rethrow(0).end();
}

fn call_thrower(code: &mut InstructionSink) {
    code.local_get(X).call(FIRST + 1).local_set(X);
}

/// A function that may throw with each of `n` tags.
fn thrower(n: u32) -> Function {
    function(0, |code| {
        for tag in 0..n {
            input(code, tag);
            code.if_(BlockType::Empty).local_get(X).throw(tag).end();
        }
        code.local_get(X).i32_load(word(0));
    })
}

/// Replaces the payload on the stack with a value that depends on the handler.
fn handle(code: &mut InstructionSink, index: u32) {
    input(code, index);
    code.i32_rotl();
}
