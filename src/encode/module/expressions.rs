//! Writing constant expressions. Linear, since an object is made in only one place.

use wasm_encoder::{ConstExpr, Instruction};

use crate::encode::context::Context;
use crate::encode::gc_operators;
use crate::encode::operators::constant;
use crate::encode::prepare::references::null_for;
use crate::ir::*;

/// What is left to write. A stack of these stands in for recursion.
enum Task<'a> {
    /// A value for a place of this type.
    Value(&'a Init, Type),
    Write(Instruction<'static>),
}

/// The code for `init`, in a place of type `place`. `global` is that place, if it is a global.
pub fn expression(context: &Context, init: &Init, place: Type, global: Option<GlobalId>) -> ConstExpr {
    let Context { module, ref globals, ref indices, .. } = *context;
    let mut code = vec![];
    let mut tasks = vec![Task::Value(init, place)];
    while let Some(task) = tasks.pop() {
        let (init, place) = match task {
            Task::Value(init, place) => (init, place),
            Task::Write(instruction) => {
                code.push(instruction);
                continue;
            }
        };
        if let Some(conversion) = module.conversion(init, place) {
            tasks.push(Task::Write(gc_operators::instruction(conversion, 1, module, indices)));
        }
        match *init {
            Init::Const(value) if let Some(int) = value.as_i31() => {
                code.extend([Instruction::I32Const(int), Instruction::RefI31]);
            }
            Init::Const(value) if value.ty().is_reference() => {
                code.push(constant(null_for(place, context.narrow_types), indices));
            }
            Init::Const(value) => code.push(constant(value, indices)),
            Init::Func(func) => code.push(Instruction::RefFunc(indices.funcs.of(func))),
            Init::Object(object) => match globals.homes[object] {
                Some(home) if Some(home) != global => {
                    code.push(Instruction::GlobalGet(indices.globals.of(home)));
                }
                _ => allocate(context, &module.objects[object], &mut tasks),
            },
            Init::Computed(ref steps) => code.extend(steps.iter().map(|&step| match step {
                InitStep::Const(value) => constant(value, indices),
                InitStep::Global(global) => Instruction::GlobalGet(indices.globals.of(global)),
                InitStep::RefI31 => Instruction::RefI31,
                InitStep::Binary(prim) => prim.encode(),
            })),
        }
    }
    ConstExpr::extended(code)
}

fn allocate<'a>(context: &Context<'a>, object: &'a Object, tasks: &mut Vec<Task<'a>>) {
    let Context { module, ref indices, .. } = *context;
    let allocator = object.allocator(&module.types);
    let is_zero = |init: &Init| matches!(init, Init::Const(value) if value.bits() == 0);
    let has_defaults = !matches!(allocator, Gc::ArrayNewFixed(_)) && object.values.iter().all(is_zero);

    let mut operands = vec![];
    if !has_defaults {
        operands.extend(object.places(&module.types).map(|(init, place)| Task::Value(init, place)));
    }
    if let Some(len) = &object.repeated_len {
        operands.push(Task::Value(len, Type::I32));
    }
    tasks.push(Task::Write(gc_operators::instruction(allocator, operands.len() as u32, module, indices)));
    tasks.extend(operands.into_iter().rev());
}
