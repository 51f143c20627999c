//! Removes the functions, globals and objects that the program cannot reach, and writes to globals that nothing
//! reads.
//!
//! A function in a table that no call of its type goes through keeps its slot, so that a call of another
//! type traps as before, and loses only its body. Imports all stay, since instantiation checks them.
//! Linear.

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap};
use rayon::prelude::*;

use crate::analysis::{CMemory, CallGraph};
use crate::ir::*;
use crate::passes::{Context, Remark, edit};
use crate::support::reachable;

pub fn run(program: &mut Program, context: &Context) {
    program.module.exports = program.live_exports().cloned().collect();
    let funcs = remove_functions(program, context);
    let globals = remove_globals(program);
    let objects = remove_objects(program);
    let numberings = Numberings { funcs, globals, objects };
    renumber_module(&mut program.module, &numberings);
    if numberings.funcs.keeps_all() && numberings.globals.keeps_all() && numberings.objects.keeps_all() {
        return;
    }
    program.transform_functions(|_, _, function| renumber_body(function, &numberings));
}

struct Numberings {
    funcs: Numbering<FuncId>,
    globals: Numbering<GlobalId>,
    objects: Numbering<ObjectId>,
}

/// The new number of each entity that stays.
struct Numbering<Id: EntityRef>(PrimaryMap<Id, Option<Id>>);

impl<Id: EntityRef> Numbering<Id> {
    /// Drops the entries of `map` that are not `kept`.
    fn retain<T>(map: &mut PrimaryMap<Id, T>, kept: &EntitySet<Id>) -> Self {
        let mut numbers = PrimaryMap::with_capacity(map.len());
        for (id, entry) in std::mem::take(map) {
            numbers.push(if kept.contains(id) { Some(map.push(entry)) } else { None });
        }
        Numbering(numbers)
    }

    fn keeps_all(&self) -> bool {
        self.0.values().all(Option::is_some)
    }

    fn keeps(&self, id: Id) -> bool {
        self.0[id].is_some()
    }

    fn of(&self, id: Id) -> Id {
        self.0[id].expect("whatever is still named stays")
    }
}

fn remove_functions(program: &mut Program, context: &Context) -> Numbering<FuncId> {
    let reachable = CallGraph::new(program).reachable();
    let module = &mut program.module;
    let mut kept = EntitySet::with_capacity(module.funcs.len());
    for (id, func) in module.funcs.iter() {
        if reachable.contains(id.into()) || func.import.is_some() {
            kept.insert(id);
        }
    }
    for elem in module.elems.values() {
        if !matches!(elem.mode, SegmentMode::Declared) {
            kept.extend(elem.items.iter().filter_map(Init::func));
        }
    }
    kept.extend(module.tables.values().filter_map(|table| table.init.as_ref()?.func()));

    // Only a declaration can name a function that goes.
    for elem in module.elems.values_mut() {
        elem.items.retain(|item| !matches!(*item, Init::Func(func) if !kept.contains(func)));
    }
    for (id, body) in program.bodies.iter_mut() {
        if let Some(function) = body
            && !reachable.contains(id.into())
        {
            context.note(module, id, || Remark::Removed);
            edit::replace_by_trap(function, module.signature(id));
        }
    }
    Numbering::retain(&mut program.bodies, &kept);
    Numbering::retain(&mut module.funcs, &kept)
}

fn remove_globals(program: &mut Program) -> Numbering<GlobalId> {
    let module = &program.module;
    let mut kept = EntitySet::with_capacity(module.globals.len());
    // Constant expressions read only imports, which come first and so keep their numbers.
    let imports = module.imports.iter().map(|import| import.entity);
    for entity in imports.chain(module.exports.iter().map(|export| export.entity)) {
        if let Entity::Global(global) = entity {
            kept.insert(global);
        }
    }
    // The stack pointer may be known only by being first.
    if let Some(promise) = CMemory::new(program) {
        kept.extend(promise.stack_pointer());
    }
    let read: Vec<GlobalId> = program.par_functions().flat_map_iter(|(_, body)| globals_read(body)).collect();
    kept.extend(read);
    Numbering::retain(&mut program.module.globals, &kept)
}

fn globals_read(function: &Function) -> impl Iterator<Item = GlobalId> {
    function.inventory().iter().filter_map(|&op| match op {
        Op::GlobalGet(global) => Some(global),
        _ => None,
    })
}

fn remove_objects(program: &mut Program) -> Numbering<ObjectId> {
    let module = &program.module;
    if module.objects.is_empty() {
        return Numbering(PrimaryMap::new());
    }
    let mut roots: Vec<ObjectId> =
        program.par_functions().flat_map_iter(|(_, body)| objects_named(body)).collect();
    roots.extend(module.root_inits().filter_map(Init::object));
    let kept = reachable(roots, |object, successors| {
        successors.extend(module.objects[object].values.iter().filter_map(Init::object));
    });
    Numbering::retain(&mut program.module.objects, &kept)
}

fn objects_named(function: &Function) -> impl Iterator<Item = ObjectId> {
    function.inventory().iter().filter_map(|&op| match op {
        Op::Gc(Gc::Object(object)) => Some(object),
        _ => None,
    })
}

fn renumber_module(module: &mut Module, Numberings { funcs, globals, objects }: &Numberings) {
    if let Some(start) = &mut module.start {
        *start = funcs.of(*start);
    }
    for export in &mut module.exports {
        match &mut export.entity {
            Entity::Func(func) => *func = funcs.of(*func),
            Entity::Global(global) => *global = globals.of(*global),
            Entity::Table(_) | Entity::Memory(_) | Entity::Tag(_) => {}
        }
    }
    for init in module.inits_mut() {
        match init {
            Init::Func(func) => *func = funcs.of(*func),
            Init::Object(object) => *object = objects.of(*object),
            Init::Const(_) | Init::Computed(_) => {}
        }
    }
}

fn renumber_body(function: &mut Function, Numberings { funcs, globals, objects }: &Numberings) {
    let is_unread_write = |op| matches!(op, Op::GlobalSet(global) if !globals.keeps(global));
    if function.inventory().iter().any(|&op| is_unread_write(op)) {
        edit::retain_insts(function, |function, inst| !is_unread_write(function.op(inst)));
        function.compact_values(Substitution::default());
    }
    function.rename(|op| match op {
        Op::Call(func) => Op::Call(funcs.of(func)),
        Op::RefFunc(func) => Op::RefFunc(funcs.of(func)),
        Op::GlobalGet(global) => Op::GlobalGet(globals.of(global)),
        Op::GlobalSet(global) => Op::GlobalSet(globals.of(global)),
        Op::Gc(Gc::Object(object)) => Op::Gc(Gc::Object(objects.of(object))),
        _ => op,
    });
}
