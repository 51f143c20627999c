//! Finding the functions that are alike. Two have one *outline* if they differ in nothing but constants.

use std::hash::{BuildHasher, Hash};
use std::mem::{Discriminant, discriminant};

use cranelift_entity::PrimaryMap;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::ir::*;

/// The sets of several functions whose outlines have one `key`, in order. A function that makes tail calls
/// is in none, since the thunk in front of it would take a frame.
pub fn classes<Key: Eq + Hash + Send>(program: &Program, key: fn(Outline) -> Key) -> Vec<Vec<FuncId>> {
    let key_of = |func| key(Outline::of(program, func));
    // Keys are large, so only those of functions with equal hashes are ever held together.
    let candidates = program.par_functions().filter(|(_, body)| !body.has_tail_call());
    let mut hashes: Vec<(u64, FuncId)> =
        candidates.map(|(func, _)| (FxBuildHasher.hash_one(key_of(func)), func)).collect();
    hashes.sort_unstable();

    let split_by_key = |bucket: &[(u64, FuncId)]| {
        let mut classes: FxHashMap<Key, Vec<FuncId>> = FxHashMap::default();
        for &(_, func) in bucket {
            classes.entry(key_of(func)).or_default().push(func);
        }
        classes.into_values()
    };
    let buckets = hashes.par_chunk_by(|(a, _), (b, _)| a == b).filter(|bucket| bucket.len() > 1);
    let mut classes: Vec<_> = buckets.flat_map_iter(split_by_key).filter(|class| class.len() > 1).collect();
    classes.sort_unstable();
    classes
}

/// A compact function, written out so that equal words mean equal code apart from the constants.
#[derive(Default)]
pub struct Outline {
    pub words: Vec<Word>,
    /// Each constant operand for which a parameter could stand, and where it is.
    pub constants: Vec<Const>,
    pub operands: Vec<Operand>,
}

#[derive(Clone, Copy)]
pub struct Operand {
    pub list: List,
    pub position: usize,
}

#[derive(PartialEq, Eq, Hash)]
pub enum Word {
    Signature(TypeId),
    /// Defines the next value.
    Define(Op, Option<Type>),
    Use(u32),
    Constant(Type),
    /// Half of a constant for which no parameter can stand.
    Immediate(u64),
    Exit(Discriminant<Exit>),
    Case(u32),
    Edge(Block),
}

impl Outline {
    pub fn of(program: &Program, func: FuncId) -> Outline {
        let function = program.bodies[func].as_ref().expect("only functions with bodies have outlines");
        let mut writer = Writer::new(function);
        writer.outline.words.push(Word::Signature(program.module.funcs[func].ty));
        for block in function.blocks.keys() {
            writer.block(block);
        }
        writer.outline
    }
}

struct Writer<'a> {
    function: &'a Function,
    /// Equal constants are one value, so values are numbered without them.
    numbers: PrimaryMap<Value, u32>,
    outline: Outline,
}

impl<'a> Writer<'a> {
    fn new(function: &'a Function) -> Self {
        let mut numbers = PrimaryMap::with_capacity(function.value_count());
        let mut count = 0;
        for op in function.ops() {
            if !matches!(op, Op::Const(_)) {
                count += 1;
            }
            numbers.push(count);
        }
        Writer { function, numbers, outline: Outline::default() }
    }

    fn block(&mut self, block: Block) {
        let function = self.function;
        for value in function.defined_in(block) {
            let op = function.op(value);
            self.outline.words.push(Word::Define(op, function.result_type(value)));
            match op {
                // Lanes and clauses are immediates in all but form.
                Op::Shuffle | Op::Caught => self.operands_and_immediates(function.arg_list(value)),
                _ => self.operands(function.arg_list(value)),
            }
        }
        let data = &function.blocks[block];
        self.outline.words.push(Word::Exit(discriminant(&data.exit)));
        if let Exit::Switch(cases) = &data.exit {
            self.outline.words.extend(cases.iter().copied().map(Word::Case));
        }
        self.operands(data.operands);
        for edge in &data.edges {
            self.outline.words.push(Word::Edge(edge.target));
            self.operands(edge.args);
        }
    }

    fn operands(&mut self, list: List) {
        for (position, &value) in self.function[list].iter().enumerate() {
            if let Some(constant) = self.operand(value) {
                self.outline.constants.push(constant);
                self.outline.operands.push(Operand { list, position });
            }
        }
    }

    fn operands_and_immediates(&mut self, list: List) {
        for &value in &self.function[list] {
            if let Some(constant) = self.operand(value) {
                self.outline.words.push(Word::Immediate(constant.unsigned()));
                self.outline.words.push(Word::Immediate((constant.bits() >> u64::BITS) as u64));
            }
        }
    }

    /// Writes the word for a use of `value`, and returns the constant that the word leaves out, if any.
    fn operand(&mut self, value: Value) -> Option<Const> {
        let constant = self.function.constant(value);
        self.outline.words.push(match constant {
            Some(constant) => Word::Constant(constant.ty()),
            None => Word::Use(self.numbers[value]),
        });
        constant
    }
}
