//! What is known of the imports of a closed world, read from the tables in `runtime::imports` and
//! `runtime::preview2`.

use crate::analysis::{Area, Footprint, Memories, offsets};
use crate::ir::{Entity, FuncId, Import, Module, Program, Signature, State, Type, World};
use crate::runtime::imports::{self, Extent, Param, Role};
use crate::runtime::preview2;

/// Whether the import `func` is known to be WASI's, to touch nothing but memory, and not to call back.
pub fn provides(program: &Program, func: FuncId) -> bool {
    trusted_row(program, func).is_some_and(|row| !row.calls_back)
}

/// Whether WASI is all that runs outside the module. Then nothing calls back in, and a trap is the end.
///
/// A shared memory may be imported too. Whoever else has it, no access to one is changed.
pub fn is_the_host(program: &Program) -> bool {
    let is_known = |import: &Import| match import.entity {
        Entity::Func(func) => provides(program, func),
        _ => program.module.is_shared_memory(import),
    };
    matches!(program.world, World::Closed { .. }) && program.module.imports.iter().all(is_known)
}

/// Whether a call of `func` ends the process.
pub fn exits(program: &Program, func: FuncId) -> bool {
    trusted_row(program, func).is_some_and(|row| !row.returns)
}

/// The memory that the import `func` may read.
pub fn reads(module: &Module, func: FuncId) -> Footprint {
    footprint(module, func, Role::reads)
}

/// The memory that the import `func` may write.
pub fn writes(module: &Module, func: FuncId) -> Footprint {
    footprint(module, func, Role::writes)
}

/// The union of the `extent` of each argument.
fn footprint(module: &Module, func: FuncId, extent: fn(Role) -> Extent) -> Footprint {
    let mut footprint = Footprint::default();
    let Some(row) = row(module, func) else {
        footprint.add_all_memory();
        return footprint;
    };
    if row.uses_arena
        && let Some(Entity::Memory(arena)) = module.export(imports::MEMORY)
    {
        footprint.add_whole(Memories::of(module, arena));
        footprint.add_state(module, State::MemorySize(arena));
    }
    let mut param = 0;
    for &role in row.roles {
        match extent(role) {
            Extent::Nothing => {}
            Extent::Bytes(size) => footprint.add_area(Area::from_param(param, offsets(0, size.into()))),
            Extent::Unknown => footprint.add_all_memory(),
        }
        param += types(role.param()).len() as u32;
    }
    footprint
}

/// The row of `func`, if the world is closed. In an open one, anything may stand behind WASI's names.
fn trusted_row(program: &Program, func: FuncId) -> Option<&'static imports::Function> {
    match program.world {
        World::Closed { .. } if program.promises.unknown_imports_trap => {
            program.module.funcs[func].import?;
            row(&program.module, func).or(Some(&imports::UNKNOWN))
        }
        World::Closed { .. } => row(&program.module, func),
        _ => None,
    }
}

/// The row that describes `func`. An import with other parameters than the row's is another function.
fn row(module: &Module, func: FuncId) -> Option<&'static imports::Function> {
    let import = &module.imports[module.funcs[func].import? as usize];
    if import.is_canonical_trap() {
        return Some(&imports::UNKNOWN);
    }
    if let Some(number) = preview2_number(import) {
        let returns = preview2::FUNCTIONS[number].returns;
        return Some(if returns { &imports::PREVIEW2 } else { &imports::PREVIEW2_EXIT });
    }
    let row =
        if import.is_thread_spawn() { &imports::THREAD_SPAWN } else { &imports::FUNCTIONS[number(import)?] };
    if signature(row).params == module.signature(func).params { Some(row) } else { None }
}

/// The position of `import` in the table of WASI 0.2, by its name alone.
pub fn preview2_number(import: &Import) -> Option<usize> {
    preview2::FUNCTIONS.iter().position(|row| row.interface == import.module && row.name == import.name)
}

/// The position of `import` in the table of preview 1, by its name alone.
pub fn number(import: &Import) -> Option<usize> {
    number_of(&import.module, &import.name)
}

/// Likewise, for the import that has these two names.
pub fn number_of(module: &str, name: &str) -> Option<usize> {
    if module != imports::MODULE {
        return None;
    }
    imports::FUNCTIONS.iter().position(|row| row.name == name)
}

/// The type with which a module must import the function of `row`.
pub fn signature(row: &imports::Function) -> Signature {
    let params = row.params.iter().flat_map(|&param| types(param)).copied().collect();
    Signature { params, results: if row.returns { vec![Type::I32] } else { vec![] } }
}

fn types(param: Param) -> &'static [Type] {
    match param {
        Param::I32 => &[Type::I32],
        Param::I64 => &[Type::I64],
        Param::Array => &[Type::I32, Type::I32],
    }
}
