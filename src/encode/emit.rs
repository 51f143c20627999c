//! Writing structured code as bytes. Scopes become relative depths, and some pairs of instructions fuse.

use cranelift_entity::SecondaryMap;
use wasm_encoder::{self as we, BlockType, BranchHint, Encode, Instruction};

use super::body::Body;
use super::census::delivered_types;
use super::context::Context;
use super::control::catches::Catches;
use super::control::steps::{Kind, Scope, Scopes, Step};
use super::gc_operators;
use super::indices::Indices;
use super::operators::{self, value_type};
use super::stack::instr::{Catch, Instr};
use crate::ir::{Clause, Module, TagId, Type};

/// How many bytes `instr` takes.
pub fn size(instr: Instr, context: &Context) -> usize {
    let mut bytes = vec![];
    operators::write(instr, context, |instruction| instruction.encode(&mut bytes));
    bytes.len()
}

/// Appends `steps` and the final `end` to `body`.
pub fn code(body: &mut Body, context: &Context, steps: Vec<Step>, scopes: &Scopes, catches: &Catches) {
    let Context { module, ref indices, .. } = *context;
    let (levels, tries) = (SecondaryMap::new(), SecondaryMap::with_default(Scope::BODY));
    let mut emitter =
        Emitter { body, context, module, indices, scopes, catches, levels, level: 0, tries, hint: None };
    let mut steps = steps.into_iter().peekable();
    while let Some(step) = steps.next() {
        if let Step::Code(first) = step
            && let Some(&Step::Code(second)) = steps.peek()
            && let Some(both) = operators::pair(first, second, context)
        {
            steps.next();
            emitter.note_position(first);
            emitter.note_position(second);
            emitter.write(both);
        } else {
            // It adds nothing after what never goes on.
            if matches!(step, Step::Code(instr) if instr.never_goes_on()) {
                steps.next_if(|next| matches!(next, Step::Unreachable));
            }
            emitter.step(step);
        }
    }
    emitter.write(Instruction::End);
}

struct Emitter<'a> {
    body: &'a mut Body,
    context: &'a Context<'a>,
    module: &'a Module,
    indices: &'a Indices,
    scopes: &'a Scopes,
    catches: &'a Catches,
    /// The `level` just inside each scope that has begun.
    levels: SecondaryMap<Scope, u32>,
    /// How many scopes are open, apart from the body.
    level: u32,
    /// The `try` of each legacy clause that has begun.
    tries: SecondaryMap<Catch, Scope>,
    /// Whether the next condition is likely to hold, if a hint says.
    hint: Option<bool>,
}

impl Emitter<'_> {
    fn write(&mut self, instruction: Instruction) {
        if let Instruction::BrIf(_) | Instruction::If(_) = instruction
            && let Some(is_likely) = self.hint.take()
        {
            self.body
                .hints
                .push(BranchHint { branch_func_offset: self.offset(), branch_hint_value: is_likely.into() });
        }
        self.body.code.instruction(&instruction);
    }

    fn offset(&self) -> u32 {
        self.body.code.byte_len() as u32
    }

    /// An instruction that has no position counts as part of the one before it.
    fn note_position(&mut self, instr: Instr) {
        let position = instr.position();
        if position.is_known() && self.body.positions.last().is_none_or(|&(_, last)| last != position) {
            self.body.positions.push((self.offset(), position));
        }
    }

    /// The label by which a branch from here names `scope`.
    fn depth(&self, scope: Scope) -> u32 {
        self.level - self.levels[scope]
    }

    fn step(&mut self, step: Step) {
        match step {
            Step::Code(Instr::Rethrow(catch)) => {
                self.write(Instruction::Rethrow(self.depth(self.tries[catch])))
            }
            Step::Code(instr) => {
                self.note_position(instr);
                operators::write(instr, self.context, |instruction| self.write(instruction));
            }
            Step::Hint(is_likely) => self.hint = Some(is_likely),
            Step::Begin(scope, kind, result) => self.begin(scope, kind, result),
            Step::Else => self.write(Instruction::Else),
            Step::Catch(scope, catch) => {
                self.tries[catch] = scope;
                self.write(match self.catches[catch].clause.tag {
                    Some(tag) => Instruction::Catch(tag.as_u32()),
                    None => Instruction::CatchAll,
                });
            }
            Step::End(_) | Step::EndTryTable => {
                self.level -= 1;
                self.write(Instruction::End);
            }
            Step::Br(Scope::BODY) => self.write(Instruction::Return),
            Step::Br(scope) => self.write(Instruction::Br(self.depth(scope))),
            Step::BrIf(scope) => self.write(Instruction::BrIf(self.depth(scope))),
            Step::BrOn(scope, test) => {
                self.write(gc_operators::branch(test, self.depth(scope), self.indices))
            }
            Step::BrTable(table) => {
                let mut labels: Vec<u32> = table.iter().map(|&scope| self.depth(scope)).collect();
                let default = labels.pop().expect("a table has a default");
                self.write(Instruction::BrTable(labels.into(), default));
            }
            Step::Unreachable => self.write(Instruction::Unreachable),
            Step::TryTable(result, first_landing) => self.try_table(result, first_landing),
            Step::TryDelegate(result) => {
                self.level += 1;
                self.write(Instruction::Try(self.block_type(result)));
            }
            Step::Delegate(scope) => {
                self.level -= 1;
                self.write(Instruction::Delegate(self.depth(scope)));
            }
            Step::Throwing { .. } | Step::EndThrowing { .. } | Step::Boundary | Step::Within(_) => {}
        }
    }

    fn begin(&mut self, scope: Scope, kind: Kind, result: Option<Type>) {
        self.level += 1;
        self.levels[scope] = self.level;
        let ty = self.block_type(result);
        self.write(match kind {
            Kind::Block => Instruction::Block(ty),
            Kind::Loop => Instruction::Loop(ty),
            Kind::If => Instruction::If(ty),
            Kind::Try => Instruction::Try(ty),
            Kind::Landing(catch) => Instruction::Block(self.landing_type(self.catches[catch].clause)),
        });
    }

    fn block_type(&self, result: Option<Type>) -> BlockType {
        match result {
            Some(ty) => BlockType::Result(value_type(ty, self.indices)),
            None => BlockType::Empty,
        }
    }

    fn landing_type(&self, clause: Clause) -> BlockType {
        match delivered_types(self.module, clause)[..] {
            [] => BlockType::Empty,
            [ty] => self.block_type(Some(ty)),
            _ => BlockType::FunctionType(self.indices.clause_type(clause)),
        }
    }

    fn try_table(&mut self, result: Option<Type>, first_landing: Scope) {
        let mut clauses = vec![];
        for landing in
            std::iter::successors(Some(first_landing), |&landing| self.scopes[landing].next_landing)
        {
            let Kind::Landing(catch) = self.scopes[landing].kind else {
                unreachable!("{landing} is no landing")
            };
            clauses.push(table_clause(self.catches[catch].clause, self.depth(landing)));
        }
        self.level += 1;
        self.write(Instruction::TryTable(self.block_type(result), clauses.into()));
    }
}

fn table_clause(clause: Clause, label: u32) -> we::Catch {
    match (clause.tag.map(TagId::as_u32), clause.keeps_exception) {
        (Some(tag), false) => we::Catch::One { tag, label },
        (Some(tag), true) => we::Catch::OneRef { tag, label },
        (None, false) => we::Catch::All { label },
        (None, true) => we::Catch::AllRef { label },
    }
}
