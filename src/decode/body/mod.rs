//! Decoding a function body: structured control to blocks, and the operand stack to values.
//!
//! `builder` has the state. `control` and `exceptions` decode the operators that end blocks, `gc` those of garbage
//! collection, and this file decodes the others and drives the validator.

mod builder;
mod control;
mod exceptions;
mod gc;
mod handlers;
mod try_endings;

use anyhow::Result;
use wasmparser::{self as wp, Operator};

use super::budget::{Budget, ModuleBudget};
use super::context::Context;
use super::locals::{Local, LocalTypes};
use super::operators::{self, Decoded};
use super::sections::Code;
use crate::analysis::Pred;
use crate::ir::*;
use builder::Builder;
use control::{IF_FALSE, IF_TRUE};

/// Buffers that one thread reuses from function to function.
#[derive(Default)]
pub struct Scratch {
    validator: wp::FuncValidatorAllocations,
    reader: wp::OperatorsReaderAllocations,
}

pub fn decode(
    context: &Context,
    code: Code,
    budget: &ModuleBudget,
    scratch: &mut Scratch,
) -> Result<Function> {
    let Code { func, body } = code;
    let id = FuncId::from_u32(func.index);
    let mut validator = func.into_validator(std::mem::take(&mut scratch.validator));
    let mut reader = body.get_binary_reader();
    validator.read_locals(&mut reader)?;
    let mut reader = wp::OperatorsReader::new_with_allocs(reader, std::mem::take(&mut scratch.reader));

    let signature = context.module.signature(id);
    let start = body.range().start;
    let mut budget = Budget::new(budget);
    budget.spend(signature.params.len() + signature.results.len())?;
    let mut builder = Builder::new(context, signature, local_types(context, signature, &body)?, body, budget);
    builder.function.entry_position = Position::at_offset(start);

    let mut greatest_height = 0;
    while !reader.eof() {
        let (operator, offset) = reader.read_with_offset()?;
        validator.op(offset, &operator)?;
        // The validator's stack takes memory too, even in unreachable code.
        let height = validator.operand_stack_height() as usize;
        if height > greatest_height {
            builder.budget.spend(height - greatest_height)?;
            greatest_height = height;
        }
        let block = builder.current;
        builder.function.current_position = Position::at_offset(offset);
        builder.operator(&operator, offset)?;
        if let Operator::BrIf { .. } | Operator::If { .. } = operator
            && let Some(block) = block
            && let Some(is_likely) = context.hints.is_likely(id, offset - start)
        {
            apply_hint(&mut builder.function, block, is_likely);
        }
    }
    reader.finish()?;
    *scratch = Scratch { validator: validator.into_allocations(), reader: reader.into_allocations() };
    Ok(builder.finish()?)
}

fn local_types(context: &Context, signature: &Signature, body: &wp::FunctionBody) -> Result<LocalTypes> {
    let mut types = LocalTypes::default();
    for &param in &signature.params {
        types.declare(1, param);
    }
    for declaration in body.get_locals_reader()? {
        let (count, ty) = declaration?;
        if count > 0 {
            types.declare(count, context.value_type(ty));
        }
    }
    Ok(types)
}

fn apply_hint(function: &mut Function, block: Block, is_likely: bool) {
    let (likely, unlikely) = (Some(Weight::HINTED_LIKELY), Some(Weight::HINTED_UNLIKELY));
    if is_likely {
        function.weigh_branch(block, likely, unlikely);
    } else {
        function.weigh_branch(block, unlikely, likely);
    }
}

impl Builder<'_> {
    fn operator(&mut self, operator: &Operator, offset: u64) -> Result<()> {
        use Operator::{Block, Catch, CatchAll, Delegate, Else, End, If, Loop, Try, TryTable};
        match (operator, self.current) {
            (Block { .. } | Loop { .. } | If { .. } | TryTable { .. } | Try { .. }, None) => {
                self.unreachable_depth += 1
            }
            (End | Delegate { .. }, _) if self.unreachable_depth > 0 => self.unreachable_depth -= 1,
            (End | Delegate { .. }, _) => {
                self.end_handlers()?;
                self.close()?;
            }
            (Else, _) if self.unreachable_depth == 0 => self.begin_else()?,
            (Catch { .. } | CatchAll, _) if self.unreachable_depth == 0 => self.begin_catch()?,
            (&Try { blockty }, Some(block)) => self.begin_try(block, blockty, offset)?,
            (_, Some(block)) => self.reachable_operator(operator, block)?,
            (_, None) => {}
        }
        Ok(())
    }

    fn reachable_operator(&mut self, operator: &Operator, block: Block) -> Result<()> {
        let context = self.context;
        let direct = |func| Op::Call(FuncId::from_u32(func));
        let indirect = |table, ty| Op::CallIndirect(TableId::from_u32(table), context.type_id(ty));
        let by_reference = |ty| Op::CallRef(context.type_id(ty));
        match *operator {
            Operator::LocalGet { local_index } => {
                let value = self.locals.get(&mut self.function, block, Local::from_u32(local_index));
                self.stack.push(value);
            }
            Operator::LocalSet { local_index } => {
                let value = self.pop();
                self.locals.set(block, Local::from_u32(local_index), value);
            }
            Operator::LocalTee { local_index } => {
                self.locals.set(block, Local::from_u32(local_index), self.peek());
            }
            Operator::Nop => {}
            Operator::Drop => {
                self.pop();
            }
            Operator::Select | Operator::TypedSelect { .. } => {
                self.apply(block, Op::Select, 3, Some(self.function.ty(self.top(3)[0])));
            }
            Operator::RefAsNonNull => {
                self.apply(block, Op::RefAsNonNull, 1, Some(self.function.ty(self.peek())));
            }

            Operator::Call { function_index } => self.call(block, direct(function_index))?,
            Operator::CallIndirect { type_index, table_index } => {
                self.call(block, indirect(table_index, type_index))?;
            }
            Operator::CallRef { type_index } => self.call(block, by_reference(type_index))?,
            Operator::ReturnCall { function_index } => self.tail_call(block, direct(function_index))?,
            Operator::ReturnCallIndirect { type_index, table_index } => {
                self.tail_call(block, indirect(table_index, type_index))?;
            }
            Operator::ReturnCallRef { type_index } => self.tail_call(block, by_reference(type_index))?,
            Operator::Throw { tag_index } => {
                let tag = TagId::from_u32(tag_index);
                self.throw(block, Op::Throw(tag), context.module.payload(tag).len())?;
            }
            Operator::ThrowRef => self.throw(block, Op::ThrowRef, 1)?,
            Operator::Rethrow { relative_depth } => self.rethrow(block, self.level(relative_depth))?,

            Operator::TryTable { ref try_table } => self.begin_try_table(block, try_table),
            Operator::Block { blockty } => {
                self.open(block, blockty);
            }
            Operator::Loop { blockty } => self.begin_loop(block, blockty)?,
            Operator::If { blockty } => self.begin_if(block, blockty)?,
            Operator::Br { relative_depth } => self.jump(block, self.level(relative_depth))?,
            Operator::BrIf { relative_depth } => {
                let condition = self.pop();
                self.branch(condition, Pred { block, position: IF_TRUE }, self.level(relative_depth))?;
            }
            Operator::BrOnNull { relative_depth } => {
                let reference = self.pop();
                let is_null = self.function.append(block, Op::RefIsNull, &[reference], Some(Type::I32));
                self.branch(is_null, Pred { block, position: IF_TRUE }, self.level(relative_depth))?;
                self.stack.push(reference);
            }
            Operator::BrOnNonNull { relative_depth } => {
                let is_null = self.function.append(block, Op::RefIsNull, &[self.peek()], Some(Type::I32));
                self.branch(is_null, Pred { block, position: IF_FALSE }, self.level(relative_depth))?;
                self.pop();
            }
            Operator::BrOnCast { relative_depth, from_ref_type, to_ref_type } => {
                self.br_on_cast(block, self.level(relative_depth), from_ref_type, to_ref_type)?;
            }
            Operator::BrOnCastFail { relative_depth, from_ref_type, to_ref_type } => {
                self.br_on_cast_fail(block, self.level(relative_depth), from_ref_type, to_ref_type)?;
            }
            Operator::BrTable { ref targets } => self.br_table(block, targets)?,
            Operator::Return => self.return_results()?,
            Operator::Unreachable => self.exit(Exit::Unreachable, &[], &[]),

            _ if let Some(decoded) = operators::decode(context, operator) => self.compute(block, decoded),
            _ => self.gc(block, context.gc_operator(operator).expect("no other operator validates"))?,
        }
        Ok(())
    }

    fn compute(&mut self, block: Block, decoded: Decoded) {
        match decoded {
            Decoded::Const(constant) => self.push_const(constant),
            Decoded::Inst(op, arity, ty) => {
                self.apply(block, op, arity, ty);
            }
            Decoded::IsZero(equal) => {
                self.push_const(Const::zero(equal.shape().ty()));
                self.apply(block, Op::Prim(equal), 2, Some(Type::I32));
            }
            Decoded::LoadThen(access, ty, prim) => {
                self.apply(block, Op::Load(access), 1, Some(ty));
                self.apply(block, Op::Prim(prim), 1, Some(Type::V128));
            }
            Decoded::LoadLane(access, shape, lane) => {
                let vector = self.pop();
                self.apply(block, Op::Load(access), 1, Some(shape.lane_type()));
                self.stack.insert(self.stack.len() - 1, vector);
                self.apply(block, Op::ReplaceLane { shape, lane }, 2, Some(Type::V128));
            }
            Decoded::StoreLane(access, shape, lane) => {
                self.apply(block, Op::ExtractLane { shape, lane, signed: false }, 1, Some(shape.lane_type()));
                self.apply(block, Op::Store(access), 2, None);
            }
            Decoded::Shuffle(lanes) => {
                self.push_const(lanes);
                self.apply(block, Op::Shuffle, 3, Some(Type::V128));
            }
            Decoded::WideSum(prim) => self.wide_sum(block, prim),
            Decoded::WideProduct { signed } => {
                let factors = self.pop_array::<2>();
                for half in [Op::Prim(Prim::I64Mul), Op::MulHigh { signed }] {
                    self.stack.push(self.function.append(block, half, &factors, Some(Type::I64)));
                }
            }
        }
    }

    fn wide_sum(&mut self, block: Block, add_or_sub: Prim) {
        let [a_low, a_high, b_low, b_high] = self.pop_array();
        let function = &mut self.function;
        let low = function.append_prim(block, add_or_sub, &[a_low, b_low]);
        let compared = if add_or_sub == Prim::I64Add { [low, a_low] } else { [a_low, b_low] };
        let carries = function.append_prim(block, Prim::I64LtU, &compared);
        let carry = function.append_prim(block, Prim::I64ExtendI32U, &[carries]);
        let high = function.append_prim(block, add_or_sub, &[a_high, b_high]);
        let high = function.append_prim(block, add_or_sub, &[high, carry]);
        self.stack.extend([low, high]);
    }

    fn call(&mut self, block: Block, op: Op) -> Result<()> {
        let call = self.call_without_suffix(block, op)?;
        self.catch(block, call);
        Ok(())
    }

    fn tail_call(&mut self, block: Block, op: Op) -> Result<()> {
        let call = self.call_without_suffix(block, op)?;
        self.function.append(block, Op::Tail, &[call], None);
        self.return_results()
    }

    fn call_without_suffix(&mut self, block: Block, op: Op) -> Result<Value> {
        let signature = self.context.module.callee_signature(op).expect("this is a call");
        let takes_callee = !matches!(op, Op::Call(_));
        let arity = signature.params.len() + usize::from(takes_callee);
        self.budget.spend(arity + signature.results.len())?;
        let call = self.apply(block, op, arity, signature.sole_result());
        if signature.results.len() > 1 {
            for (index, &ty) in (0..).zip(&signature.results) {
                self.stack.push(self.function.append(block, Op::Result(index), &[call], Some(ty)));
            }
        }
        Ok(call)
    }
}
