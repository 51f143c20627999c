//! Giving references back the precise types that validation needs.
//!
//! A reference's heap follows from where it comes from, and is the join of those at a parameter or a
//! `select`. Passes only ever replace a value by one that flows into it, so that heap suits every use.
//! What branches proved about null is not recovered: a use that excludes null gets a `ref.as_non_null`,
//! which cannot trap. A reference that can only be null becomes a null of the type that each use wants.
//!
//! Each heap rises at most twice, so the cost is linear.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::ir::*;

/// A copy of `function` with precise types, if it has any reference.
pub fn refine(module: &Module, signature: &Signature, function: &Function) -> Option<Function> {
    function.values().find_map(|value| function.result_type(value)?.as_reference())?;
    let types = infer(module, signature, function);
    let mut refiner = Refiner { function: function.clone(), types };
    for (value, &ty) in refiner.types.iter() {
        let Some(reference) = ty.filter(|_| function.constant(value).is_none()) else { continue };
        // An empty heap takes a feature to name, unless the input declared it.
        let is_nameable =
            reference.heap != reference.heap.bottom() || function.params(Block::ENTRY).contains(&value);
        if is_nameable {
            refiner.function.narrow_type(value, reference.into());
        }
    }
    function.blocks.keys().for_each(|block| refiner.block(module, signature, block));
    refiner.function.compact(Substitution::default());
    Some(refiner.function)
}

type Types = SecondaryMap<Value, Option<Reference>>;

fn infer(module: &Module, signature: &Signature, function: &Function) -> Types {
    let mut types = Types::new();
    // For each reference, those that it flows into.
    let mut users: SecondaryMap<Value, SmallVec<[Value; 2]>> = SecondaryMap::new();
    let mut changed = vec![];
    for value in function.values() {
        let Some(top) = function.result_type(value).and_then(Type::as_reference) else { continue };
        let empty = Reference { heap: top.heap.bottom(), nullable: true };
        types[value] = declared_type(module, function, value).map_or(Some(empty), Type::as_reference);
        if let Op::Select | Op::RefAsNonNull = function.op(value) {
            let sources = function.args(value).iter().filter(|&&arg| function.ty(arg) != Type::I32);
            sources.for_each(|&source| users[source].push(value));
        }
        changed.push(value);
    }
    for (&param, ty) in function.params(Block::ENTRY).iter().zip(&signature.params) {
        types[param] = ty.as_reference();
    }
    for edge in function.blocks.values().flat_map(|data| &data.edges) {
        let flows = function[edge.args].iter().zip(function.params(edge.target));
        flows.filter(|&(&arg, _)| types[arg].is_some()).for_each(|(&arg, &param)| users[arg].push(param));
    }

    while let Some(source) = changed.pop() {
        for &user in &users[source] {
            if let (Some(from), Some(to)) = (types[source], &mut types[user])
                && to.heap.join(from.heap) != to.heap
            {
                to.heap = to.heap.join(from.heap);
                changed.push(user);
            }
        }
    }
    for inst in function.instructions().filter(|&inst| function.op(inst) == Op::RefAsNonNull) {
        types[inst] = types[inst].map(|ty| Reference { nullable: false, ..ty });
    }
    types
}

/// The type of what `inst` yields, where the module declares it.
fn declared_type(module: &Module, function: &Function, inst: Value) -> Option<Type> {
    Some(match function.op(inst) {
        Op::RefFunc(func) => {
            Reference { heap: Heap::Signature(module.funcs[func].ty), nullable: false }.into()
        }
        Op::GlobalGet(global) => module.globals[global].ty,
        Op::Payload(tag, position) => module.payload(tag)[position as usize].with_null(),
        Op::Exception => Type::ExnRef,
        Op::TableGet(table) => module.tables[table].element,
        Op::Result(position) => {
            module.callee_signature(function.op(function.args(inst)[0]))?.results[position as usize]
        }
        op => module.callee_signature(op)?.sole_result()?,
    })
}

struct Refiner {
    function: Function,
    types: Types,
}

impl Refiner {
    fn block(&mut self, module: &Module, signature: &Signature, block: Block) {
        for inst in std::mem::take(&mut self.function.blocks[block].insts) {
            for position in 0..self.function.args(inst).len() {
                let arg = self.function.args(inst)[position];
                if self.types[arg].is_some() && !matches!(self.function.op(inst), Op::Tail | Op::Caught) {
                    let wanted = self.operand_type(module, inst, position);
                    self.function.args_mut(inst)[position] = self.coerce(block, arg, wanted);
                }
            }
            self.function.blocks[block].insts.push(inst);
        }
        let BlockData { operands, ref exit, ref edges, .. } = self.function.blocks[block];
        let (returns, edges) = (*exit == Exit::Return, edges.clone());
        // A tail call hands over its results itself.
        if returns && self.function.final_suffix(block).is_none() {
            self.coerce_all(block, operands, &signature.results);
        }
        for edge in edges {
            let wanted: Vec<_> =
                self.function.params(edge.target).iter().map(|&it| self.function.ty(it)).collect();
            self.coerce_all(block, edge.args, &wanted);
        }
    }

    /// The type that `inst` wants of the reference at `position` among its operands.
    fn operand_type(&self, module: &Module, inst: Value, position: usize) -> Type {
        match self.function.op(inst) {
            op if let Some(&ty) = module.callee_signature(op).and_then(|it| it.params.get(position)) => ty,
            Op::CallRef(ty) => Reference { heap: Heap::Signature(ty), nullable: true }.into(),
            Op::Throw(tag) => module.payload(tag)[position],
            Op::GlobalSet(global) => module.globals[global].ty,
            Op::TableSet(table) | Op::TableGrow(table) | Op::TableFill(table) => module.tables[table].element,
            Op::Select => self.function.ty(inst),
            _ => self.function.ty(self.function.args(inst)[position]).top(),
        }
    }

    fn coerce_all(&mut self, block: Block, values: List, wanted: &[Type]) {
        for (position, &ty) in wanted.iter().enumerate() {
            self.function[values][position] = self.coerce(block, self.function[values][position], ty);
        }
    }

    /// `value` as a `wanted`, at the end of `block`.
    fn coerce(&mut self, block: Block, mut value: Value, wanted: Type) -> Value {
        let Some(Reference { heap, .. }) = self.types[value] else { return value };
        if heap == heap.bottom() {
            value = self.function.add_const(Const::zero(wanted.with_null()));
        }
        // Only a parameter of the function is sure to keep a type that excludes null: locals have defaults.
        let keeps_type = self.function.op(value) == Op::Param && self.function.ty(value).excludes_null();
        if wanted.excludes_null() && !keeps_type {
            value = self.function.append(block, Op::RefAsNonNull, &[value], None);
            self.function.narrow_type(value, wanted);
        }
        value
    }
}
