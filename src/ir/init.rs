//! Constant expressions, and the objects that they make.
//!
//! None reads a global of the module's own: it has that global's initializer in its place. That is sound for
//! objects too, since each allocation is an [`Object`] with an id, and an initializer only names it.

use super::{Const, FuncId, Gc, GlobalId, GlobalSource, Module, ObjectId, Prim, Type, TypeId, Types};

/// A constant expression. One that reads no imported global is already reduced to its value.
///
/// Conversions between `any` and `extern` are left out. They follow from the type of the place that it initializes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Init {
    Const(Const),
    Func(FuncId),
    Object(ObjectId),
    /// A computation on imported globals, in postfix order.
    Computed(Box<[InitStep]>),
}

impl Init {
    /// The function that it refers to, if it is such a reference.
    pub fn func(&self) -> Option<FuncId> {
        if let Init::Func(func) = *self { Some(func) } else { None }
    }

    /// The object that it refers to, if it is such a reference.
    pub fn object(&self) -> Option<ObjectId> {
        if let Init::Object(object) = *self { Some(object) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InitStep {
    Const(Const),
    Global(GlobalId),
    Binary(Prim),
    RefI31,
}

/// A struct or an array that exists from instantiation on. It refers only to earlier ones.
#[derive(Clone, Debug)]
pub struct Object {
    pub ty: TypeId,
    /// What its fields or elements start as. If it has a `repeated_len`, one stands for them all.
    pub values: Vec<Init>,
    pub repeated_len: Option<Init>,
    /// Whether code may name it. A table's initializer comes before the globals, so in WebAssembly nothing else
    /// can get at the objects that it makes.
    pub is_nameable: bool,
}

impl Object {
    /// The operator that makes it from its values, followed by its repeated length if it has one.
    pub fn allocator(&self, types: &Types) -> Gc {
        if self.repeated_len.is_some() {
            Gc::ArrayNew(self.ty)
        } else if types[self.ty].is_array() {
            Gc::ArrayNewFixed(self.ty)
        } else {
            Gc::StructNew(self.ty)
        }
    }

    /// Each of its values, with the type of the field or the elements that it is for.
    pub fn places(&self, types: &Types) -> impl Iterator<Item = (&Init, Type)> {
        self.values.iter().zip(types[self.ty].fields().iter().map(|field| field.ty).cycle())
    }

    /// How many fields or elements it has, unless that depends on an import.
    pub fn len(&self) -> Option<u32> {
        match &self.repeated_len {
            None => Some(self.values.len() as u32),
            Some(Init::Const(len)) => Some(len.unsigned() as u32),
            Some(_) => None,
        }
    }

    /// What the field or element at `index` starts as, if it is sure to have that many.
    pub fn value(&self, index: u32) -> Option<&Init> {
        if index >= self.len()? {
            return None;
        }
        Some(&self.values[if self.repeated_len.is_some() { 0 } else { index as usize }])
    }
}

impl Module {
    /// The initializer of each global and table that has one, and each item of each element segment.
    pub fn root_inits(&self) -> impl Iterator<Item = &Init> {
        let globals = self.globals.values().filter_map(|global| match &global.source {
            GlobalSource::Init(init) => Some(init),
            GlobalSource::Import(_) => None,
        });
        let tables = self.tables.values().filter_map(|table| table.init.as_ref());
        globals.chain(tables).chain(self.elems.values().flat_map(|elem| &elem.items))
    }

    /// The [root initializers](Module::root_inits), and the values of objects.
    pub fn inits(&self) -> impl Iterator<Item = &Init> {
        self.root_inits().chain(self.objects.values().flat_map(|object| &object.values))
    }

    /// The same [initializers](Module::inits), each with the type of what it initializes.
    pub fn places(&self) -> impl Iterator<Item = (&Init, Type)> {
        let globals = self.globals.values().filter_map(|global| match &global.source {
            GlobalSource::Init(init) => Some((init, global.ty)),
            GlobalSource::Import(_) => None,
        });
        let tables = self.tables.values().filter_map(|table| Some((table.init.as_ref()?, table.element)));
        let items = self.elems.values().flat_map(|elem| elem.items.iter().map(|item| (item, elem.ty)));
        let values = self.objects.values().flat_map(|object| object.places(&self.types));
        globals.chain(tables).chain(items).chain(values)
    }

    /// The conversion that `init` needs to suit a `place` of that type, if it needs one.
    pub fn conversion(&self, init: &Init, place: Type) -> Option<Gc> {
        let own = match init {
            Init::Computed(steps) if let [InitStep::Global(global)] = steps[..] => {
                self.globals[global].ty.top()
            }
            Init::Const(constant) if constant.bits() == 0 => return None,
            // Any other that suits one of the two hierarchies is an object or an `i31`.
            _ => Type::AnyRef,
        };
        match (own, place.top()) {
            (Type::AnyRef, Type::ExternRef) => Some(Gc::ExternFromAny),
            (Type::ExternRef, Type::AnyRef) => Some(Gc::AnyFromExtern),
            _ => None,
        }
    }

    pub fn inits_mut(&mut self) -> impl Iterator<Item = &mut Init> {
        let globals = self.globals.values_mut().filter_map(|global| match &mut global.source {
            GlobalSource::Init(init) => Some(init),
            GlobalSource::Import(_) => None,
        });
        let tables = self.tables.values_mut().filter_map(|table| table.init.as_mut());
        let items = self.elems.values_mut().flat_map(|elem| &mut elem.items);
        globals
            .chain(tables)
            .chain(items)
            .chain(self.objects.values_mut().flat_map(|object| &mut object.values))
    }
}
