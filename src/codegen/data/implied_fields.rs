//! Finds the fields that follow from an object's type, as a vtable does.
//!
//! Such a field needs no room in the object, and no store when it is made. It is read from a table instead, by the
//! type's number. That makes a Kotlin object of two references 24 bytes rather than 48.
//!
//! A field is *implied* if nothing writes it, and all the objects of each type start with one and the same constant
//! there. Only a closed world can know that. Linear.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use super::usage::Usage;
use crate::codegen::instantiate::Initial;
use crate::ir::{FieldId, Function, Gc, Init, Op, Program, TypeId, Value};

#[derive(Default)]
pub struct ImpliedFields {
    pub fields: EntitySet<FieldId>,
    /// For each type that has objects, what they start with at each position, if that is one constant.
    values: FxHashMap<TypeId, Vec<Option<Init>>>,
}

impl ImpliedFields {
    pub fn of(program: &Program, initial: &Initial, usage: &Usage) -> ImpliedFields {
        let module = &program.module;
        let is_in_image = |init: &Init| match *init {
            Init::Const(_) | Init::Func(_) => true,
            Init::Object(object) => initial.object_globals[object].is_none(),
            Init::Computed(_) => false,
        };
        let mut implied = ImpliedFields::default();
        for object in module.objects.values().filter(|object| !module.types[object.ty].is_array()) {
            implied.add(object.ty, object.values.iter().map(|init| Some(init.clone()).filter(is_in_image)));
        }
        for (_, function) in program.functions() {
            for inst in function.instructions() {
                if let Op::Gc(Gc::StructNew(ty)) = function.op(inst) {
                    let args = function.args(inst).iter();
                    implied.add(ty, args.map(|&arg| as_init(function, arg).filter(is_in_image)));
                }
            }
        }

        // A table is one more load, which pays only for a reference, and only in objects that code makes.
        let mut pays: SecondaryMap<FieldId, bool> = SecondaryMap::new();
        let mut varies: SecondaryMap<FieldId, bool> = SecondaryMap::new();
        for (&ty, values) in &implied.values {
            for ((&id, field), value) in
                module.types.field_ids(ty).iter().zip(module.types[ty].fields()).zip(values)
            {
                pays[id] |= field.ty.is_reference() && usage.allocated.contains(ty);
                varies[id] |= value.is_none() || usage.written_fields.contains(id);
            }
        }
        for (id, &pays) in pays.iter() {
            if pays && !varies[id] && usage.read_fields.contains(id) {
                implied.fields.insert(id);
            }
        }
        implied
    }

    fn add(&mut self, ty: TypeId, values: impl Iterator<Item = Option<Init>>) {
        let Some(known) = self.values.get_mut(&ty) else {
            self.values.insert(ty, values.collect());
            return;
        };
        for (known, value) in known.iter_mut().zip(values) {
            if *known != value {
                *known = None;
            }
        }
    }

    /// What the implied field at `index` is in the objects of `ty`, if there are any.
    pub fn value(&self, ty: TypeId, index: usize) -> Option<&Init> {
        self.values.get(&ty)?[index].as_ref()
    }
}

fn as_init(function: &Function, value: Value) -> Option<Init> {
    match function.op(value) {
        Op::RefFunc(func) => Some(Init::Func(func)),
        Op::Gc(Gc::Object(object)) => Some(Init::Object(object)),
        _ => function.constant(value).map(Init::Const),
    }
}
