//! Declaring the functions that `ref.func` names.
//!
//! Code may take a reference only to a function that the module also names outside its code. The passes may
//! have removed the export or the global that did so.

use cranelift_entity::EntitySet;

use crate::encode::context::Context;
use crate::ir::{ElemSegment, FuncId, Init, SegmentMode, Type};

/// What the output gains, to declare the functions that nothing else does.
pub enum Declarations {
    None,
    /// A declarative segment, which is the shortest way but takes bulk memory.
    Segment(ElemSegment),
    /// An unused global for each function. That takes only reference types, as `ref.func` itself does.
    Globals(Vec<FuncId>),
}

impl Declarations {
    pub fn new(context: &Context) -> Declarations {
        let funcs = undeclared(context);
        if funcs.is_empty() {
            Declarations::None
        } else if context.features.bulk_memory() {
            let items = funcs.into_iter().map(Init::Func).collect();
            Declarations::Segment(ElemSegment {
                mode: SegmentMode::Declared,
                ty: Type::FuncRef,
                items,
                name: None,
            })
        } else {
            Declarations::Globals(funcs)
        }
    }
}

fn undeclared(context: &Context) -> Vec<FuncId> {
    let module = context.module;
    let exported = module.exports.iter().filter_map(|export| export.entity.func());
    let mut declared = EntitySet::new();
    for func in exported.chain(module.inits().filter_map(Init::func)) {
        declared.insert(func);
    }
    context.census.referenced.iter().copied().filter(|&func| !declared.contains(func)).collect()
}
