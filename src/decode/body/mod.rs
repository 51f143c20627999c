//! Decoding a function body: structured control to blocks, and the operand stack to values.
//!
//! A block is created when its code begins, so blocks are numbered in source order and each construct
//! covers a range of them. Edges to a construct's end wait in its frame until then.

mod exceptions;

use std::rc::Rc;

use anyhow::{Context as _, Result};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wasmparser::{self as wp, BlockType, Operator};

use self::exceptions::Handler;
use super::Unsupported;
use super::locals::Locals;
use super::operators::{self, Decoded};
use super::sections::Context;
use crate::analysis::Pred;
use crate::ir::*;
use crate::support::escape::printable;

/// Buffers that one thread reuses from function to function.
#[derive(Default)]
pub struct Scratch {
    validator: wp::FuncValidatorAllocations,
    reader: wp::OperatorsReaderAllocations,
}

pub fn decode(
    context: &Context,
    func: wp::FuncToValidate<wp::ValidatorResources>,
    body: &wp::FunctionBody,
    scratch: &mut Scratch,
) -> Result<Function> {
    let id = FuncId::from_u32(func.index);
    let signature = context.module.signature(id);
    let mut validator = func.into_validator(std::mem::take(&mut scratch.validator));
    let mut reader = body.get_binary_reader();
    validator.read_locals(&mut reader)?;
    let local_types = (0..validator.len_locals()).filter_map(|local| validator.get_local_type(local));
    let local_types = local_types.map(|ty| Ok(context.value_type(ty)?.top())).collect::<Result<_>>()?;

    let mut builder = Builder::new(context, signature, local_types);
    builder.function.entry_position = Position::at_offset(body.range().start);
    let mut reader = wp::OperatorsReader::new_with_allocs(reader, std::mem::take(&mut scratch.reader));
    while !reader.eof() {
        let (operator, offset) = reader.read_with_offset()?;
        validator.op(offset, &operator)?;
        let block = builder.current;
        builder.function.current_position = Position::at_offset(offset);
        builder.operator(&operator)?;
        if let (Operator::BrIf { .. } | Operator::If { .. }, Some(block)) = (operator, block)
            && let Some(&holds) = context.hints.get(&(id.as_u32(), offset - body.range().start))
        {
            let (likely, unlikely) = (Some(Weight::HINTED_LIKELY), Some(Weight::HINTED_UNLIKELY));
            if holds {
                builder.function.weigh_branch(block, likely, unlikely);
            } else {
                builder.function.weigh_branch(block, unlikely, likely);
            }
        }
    }
    reader.finish()?;
    *scratch = Scratch { validator: validator.into_allocations(), reader: reader.into_allocations() };
    builder.finish().with_context(|| format!("{} is too complex", printable(&context.module.name(id))))
}

/// An open `block`, `loop` or `if`, or the function itself.
struct Frame {
    /// The block in which the construct began.
    entry: Block,
    /// The height of the stack below its parameters.
    height: usize,
    /// How many values a branch to it carries.
    arity: usize,
    /// A loop's header.
    header: Option<Block>,
    /// The parameters of an `if` whose `else` has not begun.
    else_params: Option<Values>,
    /// The edges to its end.
    exits: Vec<Pred>,
    /// The clauses in force within it.
    handlers: Rc<[Handler]>,
}

type Values = SmallVec<[Value; 4]>;

struct Builder<'a> {
    context: &'a Context,
    function: Function,
    locals: Locals,
    constants: FxHashMap<Const, Value>,
    stack: Vec<Value>,
    frames: Vec<Frame>,
    /// The block being filled, or none in unreachable code.
    current: Option<Block>,
    /// How many constructs have been opened in unreachable code.
    unreachable_depth: usize,
}

impl<'a> Builder<'a> {
    fn new(context: &'a Context, signature: &Signature, local_types: Vec<Type>) -> Self {
        let mut function = Function::default();
        let entry = function.add_block(&signature.params);
        let arity = signature.results.len();
        Builder {
            context,
            locals: Locals::new(local_types),
            function,
            constants: FxHashMap::default(),
            stack: vec![],
            frames: vec![Frame {
                entry,
                height: 0,
                arity,
                header: None,
                else_params: None,
                exits: vec![],
                handlers: Rc::default(),
            }],
            current: Some(entry),
            unreachable_depth: 0,
        }
    }

    fn finish(mut self) -> Result<Function> {
        if let Some(block) = self.current {
            self.function.set_exit(block, Exit::Return, &self.stack, &[]);
        }
        let substitution = self.locals.resolve(&mut self.function)?;
        self.function.compact(substitution);
        Ok(self.function)
    }

    fn operator(&mut self, operator: &Operator) -> Result<()> {
        match (operator, self.current) {
            (
                Operator::Block { .. }
                | Operator::Loop { .. }
                | Operator::If { .. }
                | Operator::TryTable { .. },
                None,
            ) => self.unreachable_depth += 1,
            (Operator::End, _) if self.unreachable_depth > 0 => self.unreachable_depth -= 1,
            (Operator::End, _) => self.end(),
            (Operator::Else, _) if self.unreachable_depth == 0 => self.begin_else(),
            (_, Some(block)) => self.reachable(operator, block)?,
            (_, None) => {}
        }
        Ok(())
    }

    fn reachable(&mut self, operator: &Operator, block: Block) -> Result<()> {
        match *operator {
            Operator::LocalGet { local_index } => {
                self.stack.push(self.locals.get(&mut self.function, block, local_index))
            }
            Operator::LocalSet { local_index } => {
                let value = self.pop();
                self.locals.set(block, local_index, value);
            }
            Operator::LocalTee { local_index } => self.locals.set(block, local_index, self.top(1)[0]),
            Operator::Nop => {}
            Operator::Drop => _ = self.pop(),
            Operator::Select | Operator::TypedSelect { .. } => {
                self.apply(block, Op::Select, 3, Some(self.function.ty(self.top(3)[0])));
            }
            Operator::Call { function_index } => self.call(block, Op::Call(FuncId::from_u32(function_index))),
            Operator::CallIndirect { type_index, table_index } => {
                let ty = self.context.type_ids[type_index as usize];
                self.call(block, Op::CallIndirect(TableId::from_u32(table_index), ty));
            }
            Operator::CallRef { type_index } => {
                self.call(block, Op::CallRef(self.context.type_ids[type_index as usize]))
            }
            Operator::RefAsNonNull => {
                _ = self.apply(block, Op::RefAsNonNull, 1, Some(self.function.ty(self.top(1)[0])))
            }

            Operator::ReturnCall { function_index } => {
                self.tail_call(block, Op::Call(FuncId::from_u32(function_index)))
            }
            Operator::ReturnCallIndirect { type_index, table_index } => {
                let ty = self.context.type_ids[type_index as usize];
                self.tail_call(block, Op::CallIndirect(TableId::from_u32(table_index), ty));
            }
            Operator::ReturnCallRef { type_index } => {
                self.tail_call(block, Op::CallRef(self.context.type_ids[type_index as usize]))
            }
            Operator::Throw { tag_index } => self.throw(block, Op::Throw(TagId::from_u32(tag_index))),
            Operator::ThrowRef => self.throw(block, Op::ThrowRef),

            Operator::TryTable { ref try_table } => self.begin_try(block, try_table),
            Operator::Block { blockty } => _ = self.open(block, blockty),
            Operator::Loop { blockty } => self.begin_loop(block, blockty),
            Operator::If { blockty } => self.begin_if(block, blockty),
            Operator::Br { relative_depth } => {
                let edge = self.edge(Pred { block, position: 0 }, relative_depth);
                self.exit(Exit::Jump, &[], &[edge]);
            }
            Operator::BrIf { relative_depth } => {
                let condition = self.pop();
                self.branch(block, condition, 0, relative_depth);
            }
            Operator::BrOnNull { relative_depth } => {
                let reference = self.pop();
                let is_null = self.function.append(block, Op::RefIsNull, &[reference], Some(Type::I32));
                self.branch(block, is_null, 0, relative_depth);
                self.stack.push(reference);
            }
            Operator::BrOnNonNull { relative_depth } => {
                let is_null = self.function.append(block, Op::RefIsNull, &[self.top(1)[0]], Some(Type::I32));
                self.branch(block, is_null, 1, relative_depth);
                self.pop();
            }
            Operator::BrTable { ref targets } => self.br_table(block, targets)?,
            Operator::Return => {
                self.exit(Exit::Return, &Values::from_slice(self.top(self.frames[0].arity)), &[])
            }
            Operator::Unreachable => self.exit(Exit::Unreachable, &[], &[]),

            _ => {
                let decoded = operators::decode(&self.context.module, operator);
                self.compute(block, decoded.ok_or(Unsupported::GC)?);
            }
        }
        Ok(())
    }

    fn compute(&mut self, block: Block, decoded: Decoded) {
        match decoded {
            Decoded::Const(constant) => self.push_const(constant),
            Decoded::Inst(op, arity, ty) => _ = self.apply(block, op, arity, ty),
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
        let mut prim = |prim, args: &[Value]| self.function.append_prim(block, prim, args);
        let low = prim(add_or_sub, &[a_low, b_low]);
        let carries =
            prim(Prim::I64LtU, &if add_or_sub == Prim::I64Add { [low, a_low] } else { [a_low, b_low] });
        let (carry, high) = (prim(Prim::I64ExtendI32U, &[carries]), prim(add_or_sub, &[a_high, b_high]));
        let high = prim(add_or_sub, &[high, carry]);
        self.stack.extend([low, high]);
    }

    fn call(&mut self, block: Block, op: Op) {
        let call = self.bare_call(block, op);
        self.catch(block, call);
    }

    fn tail_call(&mut self, block: Block, op: Op) {
        let call = self.bare_call(block, op);
        self.function.append(block, Op::Tail, &[call], None);
        self.exit(Exit::Return, &Values::from_slice(self.top(self.frames[0].arity)), &[]);
    }

    fn bare_call(&mut self, block: Block, op: Op) -> Value {
        let signature = self.context.module.callee_signature(op).expect("this is a call");
        let arity = signature.params.len() + usize::from(!matches!(op, Op::Call(_)));
        let call = self.apply(block, op, arity, signature.sole_result());
        if signature.results.len() > 1 {
            for (position, &ty) in signature.results.iter().enumerate() {
                self.stack.push(self.function.append(block, Op::Result(position as u32), &[call], Some(ty)));
            }
        }
        call
    }

    /// Replaces the top `arity` values by the result of `op` on them.
    fn apply(&mut self, block: Block, op: Op, arity: usize, ty: Option<Type>) -> Value {
        let below = self.stack.len() - arity;
        let inst = self.function.append(block, op, &self.stack[below..], ty);
        self.stack.truncate(below);
        self.stack.extend(ty.map(|_| inst));
        inst
    }

    fn push_const(&mut self, constant: Const) {
        let value = self.constant(constant);
        self.stack.push(value);
    }

    fn constant(&mut self, constant: Const) -> Value {
        *self.constants.entry(constant).or_insert_with(|| self.function.add_const(constant))
    }

    fn pop(&mut self) -> Value {
        self.stack.pop().expect("the operator was validated")
    }

    fn pop_array<const N: usize>(&mut self) -> [Value; N] {
        let values = std::array::from_fn(|position| self.top(N)[position]);
        self.stack.truncate(self.stack.len() - N);
        values
    }

    fn top(&self, count: usize) -> &[Value] {
        &self.stack[self.stack.len() - count..]
    }

    /// Opens a construct, and returns how many parameters it has.
    fn open(&mut self, entry: Block, ty: BlockType) -> usize {
        let (params, arity) = match ty {
            BlockType::Empty => (0, 0),
            BlockType::Type(_) => (0, 1),
            BlockType::FuncType(index) => {
                let signature = &self.context.module.types[self.context.type_ids[index as usize]];
                (signature.params.len(), signature.results.len())
            }
        };
        let height = self.stack.len() - params;
        let handlers = self.frame().handlers.clone();
        self.frames.push(Frame {
            entry,
            height,
            arity,
            header: None,
            else_params: None,
            exits: vec![],
            handlers,
        });
        params
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a construct is open")
    }

    fn begin_loop(&mut self, block: Block, ty: BlockType) {
        let params = self.open(block, ty);
        let edge = self.edge_to_next(params);
        self.exit(Exit::Jump, &[], &[edge]);
        self.begin_join(edge.args);
        (self.frame().header, self.frame().arity) = (Some(edge.target), params);
    }

    fn begin_if(&mut self, block: Block, ty: BlockType) {
        let condition = self.pop();
        let params = self.open(block, ty);
        self.frame().else_params = Some(Values::from_slice(self.top(params)));
        // The second edge is redirected when the `else` begins.
        let edge = self.edge_to_next(0);
        self.exit(Exit::Branch, &[condition], &[edge, edge]);
        self.current = Some(self.function.add_block(&[]));
    }

    fn begin_else(&mut self) {
        self.jump_to_end();
        let Frame { entry, height, .. } = *self.frame();
        let params = self.frame().else_params.take().expect("an `if` is open");
        self.stack.truncate(height);
        self.stack.extend(params);
        let block = self.function.add_block(&[]);
        self.function.blocks[entry].edges[1].target = block;
        self.locals.forget();
        self.current = Some(block);
    }

    fn end(&mut self) {
        if let Some(params) = self.frame().else_params.take() {
            let entry = self.frame().entry;
            self.function.blocks[entry].edges[1].args = self.function.add_list(params);
            self.frame().exits.push(Pred { block: entry, position: 1 });
        }
        let has_exits = !self.frame().exits.is_empty();
        if has_exits {
            self.jump_to_end();
        }
        let next = self.function.blocks.next_key();
        if has_exits {
            let mut args = List::default();
            for pred in std::mem::take(&mut self.frame().exits) {
                let edge = &mut self.function.blocks[pred.block].edges[pred.position];
                (edge.target, args) = (next, edge.args);
            }
            self.begin_join(args);
        }
        let frame = self.frames.pop().expect("a construct is open");
        if let Some(join) = frame.header.or(has_exits.then_some(next)) {
            self.locals.add_construct(join, frame.entry, next);
        }
    }

    /// Begins the block where the innermost construct's branches meet, with parameters like `args`.
    fn begin_join(&mut self, args: List) {
        let types: SmallVec<[Type; 4]> =
            self.function[args].iter().map(|&arg| self.function.ty(arg)).collect();
        let (block, height) = (self.function.add_block(&types), self.frame().height);
        self.stack.truncate(height);
        self.stack.extend(self.function.params(block));
        self.locals.forget();
        self.current = Some(block);
    }

    fn jump_to_end(&mut self) {
        if let Some(block) = self.current {
            let edge = self.edge(Pred { block, position: 0 }, 0);
            self.exit(Exit::Jump, &[], &[edge]);
        }
    }

    /// Ends `block` with a branch whose edge at `position` goes to the construct `depth` levels out.
    fn branch(&mut self, block: Block, condition: Value, position: usize, depth: u32) {
        let mut edges = [self.edge_to_next(0); 2];
        edges[position] = self.edge(Pred { block, position }, depth);
        self.exit(Exit::Branch, &[condition], &edges);
        self.current = Some(self.function.add_block(&[]));
    }

    fn br_table(&mut self, block: Block, targets: &wp::BrTable) -> Result<()> {
        let index = self.pop();
        let (mut edges, mut positions) = (vec![], FxHashMap::default());
        let mut case = |depth| {
            *positions.entry(depth).or_insert_with(|| {
                edges.push(self.edge(Pred { block, position: edges.len() }, depth));
                edges.len() as u32 - 1
            })
        };
        let cases = targets.targets().chain([Ok(targets.default())]).map(|depth| depth.map(&mut case));
        let cases = cases.collect::<Result<_, _>>()?;
        self.exit(Exit::Switch(cases), &[index], &edges);
        Ok(())
    }

    /// The edge that `source` is to be: a branch to the construct `depth` levels out.
    fn edge(&mut self, source: Pred, depth: u32) -> Edge {
        let index = self.frames.len() - 1 - depth as usize;
        let edge = self.edge_to_next(self.frames[index].arity);
        match self.frames[index].header {
            Some(target) => Edge { target, ..edge },
            None => {
                self.frames[index].exits.push(source);
                edge
            }
        }
    }

    /// An edge to the block that is created next, with the top `arity` values.
    fn edge_to_next(&mut self, arity: usize) -> Edge {
        self.function.add_edge(self.function.blocks.next_key(), &self.stack[self.stack.len() - arity..])
    }

    fn exit(&mut self, exit: Exit, operands: &[Value], edges: &[Edge]) {
        let block = self.current.take().expect("the code is reachable");
        self.function.set_exit(block, exit, operands, edges);
    }
}
