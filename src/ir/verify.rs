//! The verifier: checks that a function is compact, well typed and in SSA form.

use anyhow::{Context, Result, bail, ensure};
use cranelift_entity::EntityRef;

use super::{Block, Exit, FuncId, Function, MemoryId, Module, Op, TableId, Type, Value};

/// `dominates` is the dominance relation of the function's blocks.
pub fn verify(
    module: &Module,
    id: FuncId,
    function: &Function,
    dominates: impl Fn(Block, Block) -> bool,
) -> Result<()> {
    let mut verifier = Verifier { module, function, homes: vec![None; function.value_count()], dominates };
    let signature = module.signature(id).map(Type::top);
    ensure!(
        verifier.types(function.params(Block::ENTRY)) == signature.params,
        "the entry's parameters are wrong"
    );
    for block in function.blocks.keys() {
        verifier.block(block, &signature.results).with_context(|| format!("in {block}"))?;
    }
    Ok(())
}

struct Verifier<'a, D> {
    module: &'a Module,
    function: &'a Function,
    /// The block of each value that has been defined so far.
    homes: Vec<Option<Block>>,
    dominates: D,
}

impl<D: Fn(Block, Block) -> bool> Verifier<'_, D> {
    fn block(&mut self, block: Block, results: &[Type]) -> Result<()> {
        let function = self.function;
        let data = &function.blocks[block];
        for &param in function.params(block) {
            ensure!(function.op(param) == Op::Param, "{param} is no parameter");
            self.define(param, block)?;
        }
        let mut last_call = None;
        for &inst in &data.insts {
            for &arg in function.args(inst) {
                self.available(arg, block)?;
            }
            ensure!(function.position(inst).is_known(), "{inst} has no position");
            let op = function.op(inst);
            let checked = match op {
                Op::Result(position) => self.result(inst, position, last_call),
                _ if op.is_call_suffix() => self.call_suffix(inst, last_call.take(), results),
                _ => {
                    last_call = if op.may_throw() { Some(inst) } else { None };
                    self.inst(inst)
                }
            };
            checked.with_context(|| format!("at {inst}"))?;
            self.define(inst, block)?;
        }
        self.exit(block, results)
    }

    /// `last_call` is the call or throw just before `inst`, with only its results in between.
    fn result(&self, inst: Value, position: u32, last_call: Option<Value>) -> Result<()> {
        let call = last_call.context("a result does not follow a call")?;
        ensure!(self.function.args(inst) == [call], "a result does not follow its call");
        let signature =
            self.module.callee_signature(self.function.op(call)).context("a throw has no result")?;
        ensure!(signature.results.len() > 1, "the call does not have several results");
        let ty = signature.results.get(position as usize).context("the call has no such result")?;
        ensure!(self.function.result_type(inst) == Some(ty.top()), "the type is not {ty}");
        Ok(())
    }

    fn call_suffix(&self, inst: Value, last_call: Option<Value>, results: &[Type]) -> Result<()> {
        let function = self.function;
        let (&call, clauses) = function.args(inst).split_first().context("a suffix has no call")?;
        ensure!(last_call == Some(call), "a suffix does not follow its call");
        ensure!(clauses.iter().all(|&clause| function.int(clause).is_some()), "a clause is not constant");
        if function.op(inst) == Op::Tail {
            let callee =
                self.module.callee_signature(function.op(call)).context("a throw is no tail call")?;
            ensure!(callee.map(Type::top).results == results, "the results of the tail call are wrong");
        }
        Ok(())
    }

    fn exit(&self, block: Block, results: &[Type]) -> Result<()> {
        let function = self.function;
        let data = &function.blocks[block];
        for value in function.exit_uses(block) {
            self.available(value, block)?;
        }
        ensure!(data.exit != Exit::Unreachable || data.exit_position.is_known(), "the trap has no position");
        let (operands, edges) = match &data.exit {
            Exit::Jump => (&[][..], 1),
            Exit::Branch => (&[Type::I32][..], 2),
            Exit::Switch(cases) => {
                let mut taken = cases.to_vec();
                taken.sort_unstable();
                taken.dedup();
                ensure!(
                    taken.last().is_some_and(|&last| last as usize + 1 == taken.len()),
                    "a case is missing"
                );
                (&[Type::I32][..], taken.len())
            }
            Exit::Return => (results, 0),
            Exit::Unreachable => (&[][..], 0),
        };
        ensure!(self.types(function.operands(block)) == operands, "the exit's operands are wrong");
        ensure!(data.edges.len() == edges, "the exit has {} edges, not {edges}", data.edges.len());
        for edge in &data.edges {
            ensure!(edge.target != Block::ENTRY, "an edge leads to the entry");
            let expected = self.types(function.params(edge.target));
            ensure!(
                self.types(&function[edge.args]) == expected,
                "the arguments for {} are wrong",
                edge.target
            );
        }
        Ok(())
    }

    fn inst(&self, inst: Value) -> Result<()> {
        use Type::{I32, I64, V128};
        let (module, function) = (self.module, self.function);
        let (args, result) = (self.types(function.args(inst)), function.result_type(inst));
        let last = *args.last().unwrap_or(&I32);
        let address = |memory: MemoryId| module.memories[memory].limits.index;
        let index = |table: TableId| module.tables[table].limits.index;
        let (operands, yields): (Vec<Type>, _) = match function.op(inst) {
            Op::Param | Op::Const(_) | Op::Result(_) | Op::Wide(_) | Op::Tail | Op::Caught => {
                bail!("this is no instruction")
            }
            Op::Prim(prim) => {
                (prim.args().iter().map(|shape| shape.ty()).collect(), Some(prim.result().ty()))
            }
            Op::Select => (vec![function.ty(inst), function.ty(inst), I32], result),
            Op::MulHigh { .. } => (vec![I64; 2], Some(I64)),
            Op::ExtractLane { shape, .. } => (vec![V128], Some(shape.lane_type())),
            Op::ReplaceLane { shape, .. } => (vec![V128, shape.lane_type()], Some(V128)),
            Op::Shuffle => {
                let lanes = function.args(inst).get(2).and_then(|&lanes| function.constant(lanes));
                ensure!(lanes.is_some(), "the lanes are not constant");
                (vec![V128; 3], Some(V128))
            }
            Op::Avx(avx) => (avx.operand_types(), Some(avx.result_type())),
            Op::Load(access) | Op::Store(access) => {
                let (ty, bits) = (result.unwrap_or(last), u32::from(access.bytes) * 8);
                let narrow = bits < ty.bits() && (ty.is_integer() || ty == V128);
                ensure!(narrow || bits == ty.bits(), "{bits} bits do not fit {ty}");
                ensure!(!access.signed || narrow && ty != V128, "nothing is sign-extended");
                if let Op::Load(_) = function.op(inst) {
                    (vec![address(access.memory)], Some(ty))
                } else {
                    (vec![address(access.memory), ty], None)
                }
            }
            Op::Atomic(atomic, access) => {
                let (operands, result) = atomic.types();
                ([address(access.memory)].into_iter().chain(operands).collect(), result)
            }
            Op::MemorySize(memory) => (vec![], Some(address(memory))),
            Op::MemoryGrow(memory) => (vec![address(memory)], Some(address(memory))),
            Op::MemoryFill(memory) => (vec![address(memory), I32, address(memory)], None),
            Op::MemoryCopy { to, from } => (copy_operands(address(to), address(from)), None),
            Op::MemoryInit(memory, _) => (vec![address(memory), I32, I32], None),
            Op::DataDrop(_) | Op::ElemDrop(_) | Op::Fence => (vec![], None),
            Op::Count(_) => (vec![Type::I64], None),
            Op::Sample(_) => (vec![if last.is_integer() { last } else { I32 }], None),
            Op::GlobalGet(global) => (vec![], Some(module.globals[global].ty)),
            Op::GlobalSet(global) => (vec![module.globals[global].ty], None),
            Op::RefFunc(_) => (vec![], Some(Type::FuncRef)),
            Op::RefIsNull | Op::RefAsNonNull if !last.is_reference() => {
                bail!("{last} is no reference")
            }
            Op::RefIsNull => (vec![last], Some(I32)),
            Op::RefAsNonNull => (vec![last], Some(last)),
            Op::Gc(gc) => (gc.operand_types(&module.types, args.len()), gc.result_type(module)),
            Op::TableSize(table) => (vec![], Some(index(table))),
            Op::TableGet(table) => (vec![index(table)], Some(module.tables[table].element)),
            Op::TableSet(table) => (vec![index(table), module.tables[table].element], None),
            Op::TableGrow(table) => (vec![module.tables[table].element, index(table)], Some(index(table))),
            Op::TableFill(table) => (vec![index(table), module.tables[table].element, index(table)], None),
            Op::TableCopy { to, from } => (copy_operands(index(to), index(from)), None),
            Op::TableInit(table, _) => (vec![index(table), I32, I32], None),
            Op::Payload(tag, position) => (vec![], module.payload(tag).get(position as usize).copied()),
            Op::Exception => (vec![], Some(Type::ExnRef)),
            Op::Throw(tag) => (module.payload(tag).into(), None),
            Op::ThrowRef => (vec![Type::ExnRef], None),
            op @ (Op::Call(_) | Op::CallIndirect(..) | Op::CallRef(_)) => {
                let signature = module.callee_signature(op).expect("this is a call");
                let callee = match op {
                    Op::CallIndirect(table, _) => Some(index(table)),
                    Op::CallRef(_) => Some(Type::FuncRef),
                    _ => None,
                };
                (signature.params.iter().copied().chain(callee).collect(), signature.sole_result())
            }
        };
        let expected = (operands.into_iter().map(Type::top).collect(), yields.map(Type::top));
        let found = (args, result);
        ensure!(found == expected, "the types are {found:?}, not {expected:?}");
        Ok(())
    }

    fn define(&mut self, value: Value, block: Block) -> Result<()> {
        ensure!(self.homes[value.index()].replace(block).is_none(), "{value} is defined twice");
        Ok(())
    }

    fn available(&self, value: Value, block: Block) -> Result<()> {
        let defined = self.homes[value.index()].is_some_and(|home| (self.dominates)(home, block));
        ensure!(defined || self.function.constant(value).is_some(), "{value} does not dominate its use");
        Ok(())
    }

    fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().filter_map(|&value| self.function.result_type(value)).collect()
    }
}

/// The length of a copy has the narrower of the two index types.
fn copy_operands(to: Type, from: Type) -> Vec<Type> {
    vec![to, from, if to == from { to } else { Type::I32 }]
}
