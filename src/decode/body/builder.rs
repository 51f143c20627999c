//! The state of a body that is being decoded, and its operand stack.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wasmparser::FunctionBody;

use super::exceptions::Clauses;
use super::handlers::{Level, Tries};
use super::try_endings::TryEndings;
use crate::analysis::Pred;
use crate::decode::budget::{Budget, TooComplex};
use crate::decode::context::Context;
use crate::decode::locals::{LocalTypes, Locals};
use crate::ir::*;

/// About how many bytes of compiled code make one of each. With room for that many, little has to grow.
const BYTES_PER_BLOCK: usize = 16;
const BYTES_PER_VALUE: usize = 4;
const BYTES_PER_CONSTANT: usize = 64;

pub type Values = SmallVec<[Value; 4]>;

/// An open `block`, `loop`, `if`, `try_table` or `try`, or the function itself.
pub struct Frame {
    /// The block in which the construct began.
    pub entry: Block,
    /// The height of the stack below its parameters.
    pub height: usize,
    /// How many values a branch to it carries.
    pub arity: usize,
    /// A loop's header.
    pub header: Option<Block>,
    /// The parameters of an `if` whose `else` has not begun.
    pub else_params: Option<Values>,
    /// The edges to its end.
    pub edges_to_end: Vec<Pred>,
    pub clauses: Clauses,
}

impl Frame {
    pub fn new(entry: Block, height: usize, arity: usize) -> Frame {
        Frame {
            entry,
            height,
            arity,
            header: None,
            else_params: None,
            edges_to_end: vec![],
            clauses: Clauses::None,
        }
    }
}

pub struct Builder<'a> {
    pub context: &'a Context,
    pub budget: Budget<'a>,
    pub function: Function,
    pub locals: Locals,
    constants: FxHashMap<Const, Value>,
    pub stack: Vec<Value>,
    pub frames: Vec<Frame>,
    pub tries: Tries,
    pub try_endings: TryEndings<'a>,
    /// The block being filled, or none in unreachable code.
    pub current: Option<Block>,
    /// How many constructs have been opened in unreachable code.
    pub unreachable_depth: usize,
}

impl<'a> Builder<'a> {
    pub fn new(
        context: &'a Context,
        signature: &Signature,
        local_types: LocalTypes,
        body: FunctionBody<'a>,
        budget: Budget<'a>,
    ) -> Self {
        let mut function = Function::default();
        let len = body.as_bytes().len();
        function.reserve(len / BYTES_PER_BLOCK, len / BYTES_PER_VALUE);
        let entry = function.add_block(&signature.params);
        Builder {
            context,
            budget,
            function,
            locals: Locals::new(local_types),
            constants: FxHashMap::with_capacity_and_hasher(len / BYTES_PER_CONSTANT, Default::default()),
            stack: vec![],
            frames: vec![Frame::new(entry, 0, signature.results.len())],
            tries: Tries::new(len),
            try_endings: TryEndings::new(body),
            current: Some(entry),
            unreachable_depth: 0,
        }
    }

    pub fn finish(mut self) -> Result<Function, TooComplex> {
        if let Some(block) = self.current {
            self.function.set_exit(block, Exit::Return, &self.stack, &[]);
        }
        let substitution = self.locals.resolve(&mut self.function, &mut self.budget)?;
        self.budget.report()?;
        self.function.compact(substitution);
        Ok(self.function)
    }

    pub fn innermost(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a construct is open")
    }

    /// The construct that a branch names by `depth`.
    pub fn level(&self, depth: u32) -> Level {
        Level(self.frames.len() - 1 - depth as usize)
    }

    /// Replaces the top `arity` values by the result of `op` on them.
    pub fn apply(&mut self, block: Block, op: Op, arity: usize, ty: Option<Type>) -> Value {
        let below = self.stack.len() - arity;
        let inst = self.function.append(block, op, &self.stack[below..], ty);
        self.stack.truncate(below);
        if ty.is_some() {
            self.stack.push(inst);
        }
        inst
    }

    pub fn push_const(&mut self, constant: Const) {
        let value = self.constant(constant);
        self.stack.push(value);
    }

    pub fn constant(&mut self, constant: Const) -> Value {
        *self.constants.entry(constant).or_insert_with(|| self.function.add_const(constant))
    }

    pub fn pop(&mut self) -> Value {
        self.stack.pop().expect("the operator was validated")
    }

    pub fn pop_array<const N: usize>(&mut self) -> [Value; N] {
        let values = std::array::from_fn(|index| self.top(N)[index]);
        self.stack.truncate(self.stack.len() - N);
        values
    }

    pub fn top(&self, count: usize) -> &[Value] {
        &self.stack[self.stack.len() - count..]
    }

    /// The value on top of the stack.
    pub fn peek(&self) -> Value {
        self.top(1)[0]
    }

    /// Ends the current block. What follows is unreachable until another block begins.
    pub fn exit(&mut self, exit: Exit, operands: &[Value], edges: &[Edge]) {
        let block = self.current.take().expect("the code is reachable");
        self.function.set_exit(block, exit, operands, edges);
    }

    /// Begins a block in which locals keep the values that they have now.
    pub fn continue_in_new_block(&mut self) {
        self.current = Some(self.function.add_block(&[]));
    }

    /// Begins a block that is entered from elsewhere, with its parameters as all of the innermost construct's
    /// stack.
    pub fn begin_block(&mut self, params: &[Type]) -> Block {
        let block = self.function.add_block(params);
        let height = self.innermost().height;
        self.stack.truncate(height);
        self.stack.extend(self.function.params(block));
        self.locals.forget();
        self.current = Some(block);
        block
    }
}
