//! Giving references back the precise types that validation needs.
//!
//! A reference's heap follows from where it comes from, and is the join of those at a parameter or a
//! `select`. Passes only ever replace a value by one that flows into it, so that heap suits every use.
//! What branches proved about null is not recovered: a use that excludes null gets a `ref.as_non_null`,
//! which cannot trap. A reference that can only be null becomes a null of the type that each use wants.
//!
//! Each heap rises at most twice, so the cost is linear.

use cranelift_entity::SecondaryMap;

use crate::encode::census::{Census, stored_types};
use crate::ir::*;
use crate::support::Grouped;

/// Which types below the top of their hierarchies a module asks of its values.
///
/// This follows from the module and not from its features. A narrow type such as `nullexnref` comes without
/// typed function references, and a module that asks for no typed reference must not be given one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NarrowTypes {
    None,
    /// Of exceptions or of external references only.
    NotOfFunctions,
    OfFunctions,
}

impl NarrowTypes {
    /// `signatures` are those that the output has.
    pub fn new(module: &Module, census: &Census, signatures: &[TypeId]) -> NarrowTypes {
        if census.has_call_ref {
            return NarrowTypes::OfFunctions;
        }
        let in_signatures = signatures.iter().flat_map(|&ty| module.types[ty].value_types().into_iter());
        let mut found = NarrowTypes::None;
        for ty in in_signatures.chain(stored_types(module)) {
            if let Type::Narrow(_) = ty {
                if ty.top() == Type::FuncRef {
                    return NarrowTypes::OfFunctions;
                }
                found = NarrowTypes::NotOfFunctions;
            }
        }
        found
    }
}

/// A copy of `function` with precise types, unless it needs none.
pub fn refine(
    module: &Module,
    narrow_types: NarrowTypes,
    signature: &Signature,
    function: &Function,
) -> Option<Function> {
    let is_reference = |value| function.result_type(value).is_some_and(Type::is_reference);
    if narrow_types == NarrowTypes::None || !function.values().any(is_reference) {
        return None;
    }
    let mut types = source_types(module, narrow_types, signature, function);
    propagate(module, function, &mut types);

    let mut refiner = Refiner { module, signature, function: function.clone(), types };
    refiner.narrow_values();
    for block in function.blocks.keys() {
        refiner.coerce_operands(block);
        refiner.coerce_exit(block);
    }
    refiner.function.compact(Substitution::default());
    Some(refiner.function)
}

/// The type of each value that is a reference.
type Types = SecondaryMap<Value, Option<Reference>>;

/// The types of the references that enter the function. All others start out with an empty heap.
fn source_types(
    module: &Module,
    narrow_types: NarrowTypes,
    signature: &Signature,
    function: &Function,
) -> Types {
    let mut types = Types::new();
    for value in function.values() {
        let Some(top) = function.result_type(value).and_then(Type::as_reference) else { continue };
        types[value] = match declared_type(module, narrow_types, function, value) {
            Some(ty) => ty.as_reference(),
            None => {
                let nullable = function.op(value) != Op::RefAsNonNull;
                Some(Reference { heap: top.heap.bottom(), nullable })
            }
        };
    }
    for (&param, ty) in function.params(Block::ENTRY).iter().zip(&signature.params) {
        types[param] = ty.as_reference();
    }
    types
}

/// The type of what `inst` yields, where the module declares it.
fn declared_type(
    module: &Module,
    narrow_types: NarrowTypes,
    function: &Function,
    inst: Value,
) -> Option<Type> {
    match function.op(inst) {
        Op::RefFunc(func) if narrow_types == NarrowTypes::OfFunctions => {
            Some(Reference { heap: Heap::Signature(module.funcs[func].ty), nullable: false }.into())
        }
        Op::RefFunc(_) => Some(Type::FuncRef),
        Op::GlobalGet(global) => Some(module.globals[global].ty),
        Op::Payload(tag, position) => Some(module.payload(tag)[position as usize].with_null()),
        Op::Exception => Some(Type::ExnRef),
        Op::TableGet(table) => Some(module.tables[table].element),
        Op::Result(position) => {
            let call = function.args(inst)[0];
            Some(module.callee_signature(function.op(call))?.results[position as usize])
        }
        op => module.callee_signature(op)?.sole_result(),
    }
}

/// Raises each heap until it includes those of all the references that flow into it.
fn propagate(module: &Module, function: &Function, types: &mut Types) {
    let users = flows(function, types);
    let mut changed: Vec<Value> = function.values().filter(|&value| types[value].is_some()).collect();
    while let Some(source) = changed.pop() {
        for &user in &users[source] {
            if let Some(from) = types[source]
                && let Some(to) = &mut types[user]
                && module.types.join(*to, from).heap != to.heap
            {
                to.heap = module.types.join(*to, from).heap;
                changed.push(user);
            }
        }
    }
}

/// For each reference, those that it flows into.
fn flows(function: &Function, types: &Types) -> Grouped<Value, Value> {
    let mut flows = vec![];
    let mut add_flow = |source: Value, user: Value| {
        if types[source].is_some() {
            flows.push((source, user));
        }
    };
    for inst in function.instructions() {
        if let Op::Select | Op::RefAsNonNull = function.op(inst) {
            for &arg in function.args(inst) {
                add_flow(arg, inst);
            }
        }
    }
    for edge in function.blocks.values().flat_map(|data| &data.edges) {
        for (&arg, &param) in function[edge.args].iter().zip(function.params(edge.target)) {
            add_flow(arg, param);
        }
    }
    Grouped::from_pairs(function.value_count(), &flows)
}

struct Refiner<'a> {
    module: &'a Module,
    signature: &'a Signature,
    function: Function,
    types: Types,
}

impl Refiner<'_> {
    /// Gives each reference its precise type, unless its heap is empty: that would take a feature to name,
    /// and each of its uses gets a null instead.
    fn narrow_values(&mut self) {
        for (value, &ty) in self.types.iter() {
            if let Some(reference) = ty
                && reference.heap != reference.heap.bottom()
            {
                self.function.narrow_type(value, reference.into());
            }
        }
        // The signature has named the parameters' types already.
        for (position, &ty) in self.signature.params.iter().enumerate() {
            self.function.narrow_type(self.function.params(Block::ENTRY)[position], ty);
        }
    }

    fn coerce_operands(&mut self, block: Block) {
        for inst in std::mem::take(&mut self.function.blocks[block].insts) {
            // The operand of a suffix stands for the call, and not for its result.
            if !self.function.op(inst).is_call_suffix() {
                for position in 0..self.function.args(inst).len() {
                    let arg = self.function.args(inst)[position];
                    if self.types[arg].is_some() {
                        let wanted = self.operand_type(inst, position);
                        self.function.args_mut(inst)[position] = self.coerce(block, arg, wanted);
                    }
                }
            }
            self.function.blocks[block].insts.push(inst);
        }
    }

    fn coerce_exit(&mut self, block: Block) {
        let data = &self.function.blocks[block];
        let edges = data.edges.clone();
        // A tail call hands over its results itself. A call with handlers does not.
        let suffix = self.function.final_suffix(block).map(|suffix| self.function.op(suffix));
        if data.exit == Exit::Return && suffix != Some(Op::Tail) {
            self.coerce_all(block, data.operands, &self.signature.results);
        }
        for edge in edges {
            let params = self.function.params(edge.target);
            let wanted: Vec<Type> = params.iter().map(|&param| self.function.ty(param)).collect();
            self.coerce_all(block, edge.args, &wanted);
        }
    }

    /// The type that `inst` wants of the reference at `position` among its operands.
    fn operand_type(&self, inst: Value, position: usize) -> Type {
        let module = self.module;
        let op = self.function.op(inst);
        if let Some(signature) = module.callee_signature(op)
            && let Some(&param) = signature.params.get(position)
        {
            return param;
        }
        match op {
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
