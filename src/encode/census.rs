//! What a program names, and how often. Linear.

use cranelift_entity::SecondaryMap;

use crate::ir::*;

#[derive(Default)]
pub struct Census {
    /// How many times the output will write the index of each.
    pub funcs: SecondaryMap<FuncId, u32>,
    pub globals: SecondaryMap<GlobalId, u32>,
    pub types: SecondaryMap<TypeId, u32>,
    /// How often code names each object, and how often constant expressions do.
    pub objects_in_code: SecondaryMap<ObjectId, u32>,
    pub objects_in_inits: SecondaryMap<ObjectId, u32>,
    /// The clauses that deliver several values, in order and each once.
    pub multi_value_clauses: Vec<Clause>,
    /// The functions that `ref.func` names in code, in order and each once.
    pub referenced: Vec<FuncId>,
    /// Whether code names a data segment.
    pub names_data: bool,
    pub has_call_ref: bool,
}

impl Census {
    pub fn new(program: &Program) -> Census {
        let module = &program.module;
        let mut census = Census::default();
        for (_, function) in program.functions() {
            census.count_code(module, function);
        }
        census.count_declarations(module);
        census.count_objects(module);
        census.multi_value_clauses.sort_unstable();
        census.multi_value_clauses.dedup();
        census.referenced.sort_unstable();
        census.referenced.dedup();
        census
    }

    fn count_code(&mut self, module: &Module, function: &Function) {
        for inst in function.instructions() {
            match function.op(inst) {
                Op::Call(func) => self.funcs[func] += 1,
                Op::RefFunc(func) => {
                    self.funcs[func] += 1;
                    self.referenced.push(func);
                }
                Op::CallIndirect(_, ty) => self.types[ty] += 1,
                Op::CallRef(ty) => {
                    self.types[ty] += 1;
                    self.has_call_ref = true;
                }
                Op::GlobalGet(global) | Op::GlobalSet(global) => self.globals[global] += 1,
                Op::MemoryInit(..) | Op::DataDrop(_) => self.names_data = true,
                Op::Gc(gc) => self.count_gc(gc),
                Op::Caught => {
                    for clause in function.clauses(inst) {
                        if delivered_types(module, clause).len() > 1 {
                            self.multi_value_clauses.push(clause);
                        }
                    }
                }
                _ => {}
            }
        }
    }

    fn count_gc(&mut self, gc: Gc) {
        let accessed = [gc.read(), gc.written()].into_iter().flatten().map(|(ty, _)| ty);
        for ty in accessed.chain(gc.allocated()) {
            self.types[ty] += 1;
        }
        match gc {
            Gc::Object(object) => self.objects_in_code[object] += 1,
            Gc::Test(cast) | Gc::Cast(cast) if let Some(ty) = cast.to().heap.defined() => self.types[ty] += 1,
            Gc::ArrayNewData(..) | Gc::ArrayInitData(..) => self.names_data = true,
            _ => {}
        }
    }

    fn count_objects(&mut self, module: &Module) {
        for object in module.inits().filter_map(Init::object) {
            self.objects_in_inits[object] += 1;
        }
        for object in module.objects.values() {
            self.types[object.ty] += 1;
            for func in object.values.iter().filter_map(Init::func) {
                self.funcs[func] += 1;
            }
        }
    }

    fn count_declarations(&mut self, module: &Module) {
        for elem in module.elems.values() {
            for func in elem.items.iter().filter_map(Init::func) {
                self.funcs[func] += 1;
            }
        }
        for func in module.funcs.values() {
            self.types[func.ty] += 1;
        }
        for tag in module.tags.values() {
            self.types[tag.ty] += 1;
        }
    }
}

/// The types of the values that `clause` hands to its label.
pub fn delivered_types(module: &Module, clause: Clause) -> Vec<Type> {
    let mut types = vec![];
    if let Some(tag) = clause.tag {
        types.extend(module.payload(tag));
    }
    if clause.keeps_exception {
        types.push(Type::ExnRef);
    }
    types
}

/// The types of the values in the module's globals, tables and element segments.
pub fn stored_types(module: &Module) -> impl Iterator<Item = Type> {
    let globals = module.globals.values().map(|global| global.ty);
    let tables = module.tables.values().map(|table| table.element);
    let elems = module.elems.values().map(|elem| elem.ty);
    globals.chain(tables).chain(elems)
}
