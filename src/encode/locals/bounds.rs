//! Which types the local of a value may have.
//!
//! With garbage collection that is a range: it must include the value, and suit all its uses. The wider the ranges,
//! the more values can share a local, and the fewer types a function must declare. Linear.

use cranelift_entity::SecondaryMap;

use crate::encode::context::Context;
use crate::encode::prepare::references::{NarrowTypes, Wants};
use crate::encode::stack::stackify::StackBlocks;
use crate::ir::{Block, Function, Heap, Reference, Signature, Type, Types, Value};

#[derive(Clone, Copy)]
pub struct Bounds {
    pub least: Type,
    pub greatest: Type,
    /// How many uses would need a `ref.as_non_null` if the local allowed null.
    pub non_null_uses: u32,
}

impl Bounds {
    fn exactly(ty: Type) -> Bounds {
        Bounds { least: ty, greatest: ty, non_null_uses: 0 }
    }

    /// The bounds of a local for both, unless no type suits them.
    pub fn merged(self, other: Bounds, types: &Types) -> Option<Bounds> {
        if !self.least.is_reference() || self.least.top() != other.least.top() {
            return if self.least == other.least { Some(self) } else { None };
        }
        let least = types.join(self.least.as_reference()?, other.least.as_reference()?).into();
        let greatest = types.meet(self.greatest.as_reference()?, other.greatest.as_reference()?).into();
        if !types.is_subtype(least, greatest) {
            return None;
        }
        Some(Bounds { least, greatest, non_null_uses: self.non_null_uses + other.non_null_uses })
    }

    /// The heaps that a reference's local may have, from the least up.
    pub fn heaps(self, types: &Types) -> Vec<Heap> {
        let (Some(least), Some(greatest)) = (self.least.as_reference(), self.greatest.as_reference()) else {
            return vec![];
        };
        let mut heap = least.heap;
        let mut heaps = vec![heap];
        while heap != greatest.heap {
            heap = if heap.is_empty() { greatest.heap } else { types.parent(heap) };
            heaps.push(heap);
        }
        heaps
    }

    fn narrow(&mut self, wanted: Reference, types: &Types) {
        if let Some(greatest) = self.greatest.as_reference() {
            self.greatest = types.meet(greatest, wanted.heap.or_null()).into();
        }
    }
}

pub fn of_values(
    context: &Context,
    signature: &Signature,
    function: &Function,
    blocks: &StackBlocks,
) -> SecondaryMap<Value, Bounds> {
    let has_ranges = context.narrow_types == NarrowTypes::WithCasts;
    let mut bounds = SecondaryMap::with_default(Bounds::exactly(Type::I32));
    for value in function.values() {
        if let Some(ty) = function.result_type(value) {
            bounds[value] =
                Bounds { greatest: if has_ranges { ty.top() } else { ty }, ..Bounds::exactly(ty) };
        }
    }
    if !has_ranges {
        return bounds;
    }

    let module = context.module;
    let insts = function.instructions().map(|inst| Wants::of_inst(module, function, inst));
    let exits = function.blocks.keys().map(|block| Wants::of_exit(signature, function, block));
    for (value, wanted) in insts.chain(exits).flat_map(|wants| wants.references(function)) {
        bounds[value].narrow(wanted, &module.types);
        bounds[value].non_null_uses += u32::from(!wanted.nullable);
    }
    for edge in function.blocks.values().flat_map(|data| &data.edges) {
        for (position, (&arg, &param)) in
            function[edge.args].iter().zip(function.params(edge.target)).enumerate()
        {
            let Some(wanted) = function.ty(param).as_reference() else { continue };
            bounds[arg].narrow(wanted, &module.types);
            // Otherwise the two will most likely share a local.
            if blocks[edge.target].stack_param == Some(position) {
                bounds[arg].non_null_uses += u32::from(!wanted.nullable);
            }
        }
    }
    for &param in function.params(Block::ENTRY) {
        bounds[param] = Bounds::exactly(function.ty(param));
    }
    bounds
}
