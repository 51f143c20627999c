//! Removes the fields of structs that nothing reads, and makes immutable the fields and the arrays that nothing
//! writes.
//!
//! A field goes from the type that declares it and from all its subtypes at once, so they stay subtypes. That type
//! must be one that the outside cannot tell, and then none of its subtypes is either. A write of the field keeps only
//! its check for null. What the field held, such as a method that is never called, is left to `prune`. Linear.

use cranelift_entity::EntitySet;

use crate::analysis::Exposure;
use crate::ir::*;
use crate::passes::edit::retype::{Fate, Retyping};
use crate::passes::{Context, Output, edit};

pub fn run(program: &mut Program, context: &Context) {
    if context.keeps_types || !context.for_size && context.output != Output::WebAssembly {
        return;
    }
    let exposure = Exposure::new(program, program.module.types.keys());
    let types = &program.module.types;
    let uses = FieldUses::new(program, &exposure);
    let mut changes = false;
    let redefine = |ty: TypeId| {
        let mut composite = types[ty].composite.clone();
        match &mut composite {
            Composite::Struct(fields) => {
                for (field, &id) in fields.iter_mut().zip(types.field_ids(ty)) {
                    field.mutable &= uses.written.contains(id);
                }
                *fields = uses.kept(types, ty, std::mem::take(fields));
            }
            Composite::Array(element) => element.mutable &= uses.written.contains(types.field_ids(ty)[0]),
            Composite::Func(_) => {}
        }
        changes |= composite != types[ty].composite;
        Fate::Defined(composite)
    };
    let Some(retyping) = Retyping::new(types, &exposure, redefine) else { return };
    if !changes {
        return;
    }

    program.transform_functions(|module, _, function| rewrite(&module.types, function, &uses));
    let Module { types, objects, .. } = &mut program.module;
    for object in objects.values_mut().filter(|object| !types[object.ty].is_array()) {
        object.values = uses.kept(types, object.ty, std::mem::take(&mut object.values));
    }
    retyping.apply(program);
}

/// The fields of fixed types count as both read and written.
#[derive(Default)]
struct FieldUses {
    read: EntitySet<FieldId>,
    written: EntitySet<FieldId>,
}

impl FieldUses {
    fn new(program: &Program, exposure: &Exposure) -> FieldUses {
        let types = &program.module.types;
        let mut uses = FieldUses::default();
        for ty in types.keys().filter(|&ty| exposure.is_fixed(ty)) {
            uses.read.extend(types.field_ids(ty).iter().copied());
            uses.written.extend(types.field_ids(ty).iter().copied());
        }
        for op in program.functions().flat_map(|(_, function)| function.ops()) {
            let Op::Gc(gc) = op else { continue };
            let id = |(ty, index): (TypeId, usize)| types.field_ids(ty)[index];
            uses.read.extend(gc.read().map(id));
            uses.written.extend(gc.written().map(id));
        }
        uses
    }

    /// Of `items`, which has one for each field of `ty`, those for the fields that stay.
    fn kept<T>(&self, types: &Types, ty: TypeId, items: Vec<T>) -> Vec<T> {
        let pairs = items.into_iter().zip(types.field_ids(ty));
        pairs.filter(|&(_, &id)| self.read.contains(id)).map(|(item, _)| item).collect()
    }

    /// The access to a field that stays, at its new position.
    fn moved(&self, types: &Types, member: Member) -> Member {
        let earlier = &types.field_ids(member.ty)[..usize::from(member.index)];
        Member {
            index: earlier.iter().filter(|&&id| self.read.contains(id)).count() as u16,
            mutable: member.mutable && self.written.contains(member.field_id(types)),
            ..member
        }
    }
}

fn rewrite(types: &Types, function: &mut Function, uses: &FieldUses) {
    let is_dead = |member: Member| !uses.read.contains(member.field_id(types));
    edit::retain_insts(
        function,
        |function, inst| !matches!(function.op(inst), Op::Gc(Gc::StructSet(member)) if is_dead(member) && !member.may_be_null),
    );
    for inst in function.values() {
        let Op::Gc(gc) = function.op(inst) else { continue };
        match gc {
            Gc::StructNew(ty) => {
                let args = uses.kept(types, ty, function.args(inst).to_vec());
                function.replace(inst, Op::Gc(gc), &args);
            }
            Gc::StructSet(member) if is_dead(member) => {
                function.replace(inst, Op::RefAsNonNull, &[function.args(inst)[0]]);
                function.set_result_type(inst, Some(Type::AnyRef));
            }
            Gc::StructSet(member) => function.set_op(inst, Op::Gc(Gc::StructSet(uses.moved(types, member)))),
            Gc::StructGet(member) => function.set_op(inst, Op::Gc(Gc::StructGet(uses.moved(types, member)))),
            Gc::ArrayGet(member) => function.set_op(inst, Op::Gc(Gc::ArrayGet(uses.moved(types, member)))),
            _ => {}
        }
    }
    function.compact(Substitution::default());
}
