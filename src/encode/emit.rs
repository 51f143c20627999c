//! Writing structured code as bytes. Scopes become relative depths, and some pairs of instructions fuse.

use cranelift_entity::SecondaryMap;
use wasm_encoder::{BlockType, Catch, Encode, Function, Instruction};

use super::control::catches::{Landing, Tries};
use super::control::steps::{Kind, Scope, Step};
use super::indices::Indices;
use super::operators::{self, value_type};
use super::stack::instr::Instr;
use crate::ir::{Clause, TagId, Type};

/// How many bytes `instr` takes.
pub fn size(instr: Instr, indices: &Indices) -> usize {
    let mut bytes = vec![];
    operators::single(instr, indices).encode(&mut bytes);
    bytes.len()
}

/// Appends `steps` and the final `end` to `body`.
pub fn code(body: &mut Function, steps: Vec<Step>, tries: &Tries, indices: &Indices) {
    let mut emitter = Emitter { body, tries, indices, levels: SecondaryMap::new(), level: 0 };
    let mut steps = steps.into_iter().peekable();
    while let Some(step) = steps.next() {
        if let Step::Code(first) = step
            && let Some(&Step::Code(second)) = steps.peek()
            && let Some(both) = operators::pair(first, second, indices)
        {
            steps.next();
            emitter.write(both);
        } else {
            emitter.step(step);
        }
    }
    emitter.write(Instruction::End);
}

struct Emitter<'a> {
    body: &'a mut Function,
    tries: &'a Tries,
    indices: &'a Indices,
    /// The `level` just inside each scope that has begun.
    levels: SecondaryMap<Scope, u32>,
    /// How many scopes are open, apart from the body.
    level: u32,
}

impl Emitter<'_> {
    fn write(&mut self, instruction: Instruction) {
        self.body.instruction(&instruction);
    }

    /// The label by which a branch from here names `scope`.
    fn depth(&self, scope: Scope) -> u32 {
        self.level - self.levels[scope]
    }

    fn step(&mut self, step: Step) {
        match step {
            Step::Code(instr) => self.write(operators::single(instr, self.indices)),
            Step::Begin(scope, kind, result) => self.begin(scope, kind, result),
            Step::Else => self.write(Instruction::Else),
            Step::End(_) => {
                self.level -= 1;
                self.write(Instruction::End);
            }
            Step::Br(Scope::BODY) => self.write(Instruction::Return),
            Step::Br(scope) => self.write(Instruction::Br(self.depth(scope))),
            Step::BrIf(scope) => self.write(Instruction::BrIf(self.depth(scope))),
            Step::BrTable(table) => {
                let mut labels: Vec<u32> = table.iter().map(|&scope| self.depth(scope)).collect();
                let default = labels.pop().expect("a table has a default");
                self.write(Instruction::BrTable(labels.into(), default));
            }
            Step::Try { id, code, targets } => {
                self.try_table(&code, targets[0], &self.tries[id], &targets[1..])
            }
            Step::Unreachable => self.write(Instruction::Unreachable),
            Step::Boundary => {}
        }
    }

    fn begin(&mut self, scope: Scope, kind: Kind, result: Option<Type>) {
        self.level += 1;
        self.levels[scope] = self.level;
        let ty = match result {
            Some(ty) => BlockType::Result(value_type(ty, self.indices)),
            None => BlockType::Empty,
        };
        self.write(match kind {
            Kind::Block => Instruction::Block(ty),
            Kind::Loop => Instruction::Loop(ty),
            Kind::If => Instruction::If(ty),
        });
    }

    /// Writes `code` in a `try_table`, to go on at `next`, or at the handler of the landing that catches.
    ///
    /// A clause that delivers values needs a block to receive them. The others branch straight to their
    /// handlers:
    ///
    /// ```text
    /// block (result i32)
    ///   try_table (catch $tag 0) (catch_all $second_handler)  code  end
    ///   br $next
    /// end
    /// local.set $payload
    /// br $first_handler
    /// ```
    fn try_table(&mut self, code: &[Instr], next: Scope, landings: &[Landing], handlers: &[Scope]) {
        for landing in landings.iter().rev() {
            let ty = match landing.types[..] {
                [] => continue,
                [ty] => BlockType::Result(value_type(ty, self.indices)),
                _ => BlockType::FunctionType(self.indices.clause_type(landing.clause)),
            };
            self.level += 1;
            self.write(Instruction::Block(ty));
        }

        let mut catches = vec![];
        let mut receivers = vec![];
        for (landing, &handler) in landings.iter().zip(handlers) {
            if landing.types.is_empty() {
                catches.push(catch(landing.clause, self.depth(handler)));
            } else {
                catches.push(catch(landing.clause, receivers.len() as u32));
                receivers.push((landing, handler));
            }
        }
        self.write(Instruction::TryTable(BlockType::Empty, catches.into()));
        for &instr in code {
            self.write(operators::single(instr, self.indices));
        }
        self.write(Instruction::End);
        self.write(Instruction::Br(self.depth(next)));

        for (landing, handler) in receivers {
            self.level -= 1;
            self.write(Instruction::End);
            for local in landing.locals.iter().rev() {
                self.write(Instruction::LocalSet(local.as_u32()));
            }
            self.write(Instruction::Br(self.depth(handler)));
        }
    }
}

fn catch(clause: Clause, label: u32) -> Catch {
    match (clause.tag.map(TagId::as_u32), clause.keeps_exception) {
        (Some(tag), false) => Catch::One { tag, label },
        (Some(tag), true) => Catch::OneRef { tag, label },
        (None, false) => Catch::All { label },
        (None, true) => Catch::AllRef { label },
    }
}
