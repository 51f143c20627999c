//! What is known of the imports of a closed world: what WASI does to a module's memory.

use crate::analysis::{Footprint, Span, offsets};
use crate::ir::{Entity, FuncId, Module, Program, Type, World};
use crate::runtime::imports::MODULE;

fn name(module: &Module, func: FuncId) -> Option<&str> {
    let import = &module.imports[module.funcs[func].import? as usize];
    (import.module == MODULE).then_some(&import.name)
}

/// Whether the import `func` is known to be WASI's, which touches nothing but memory.
pub fn provides(program: &Program, func: FuncId) -> bool {
    matches!(program.world, World::Closed { .. }) && name(&program.module, func).is_some()
}

/// Whether WASI is all that runs outside the module. Then nothing calls back in, and a trap is the end.
pub fn is_the_host(program: &Program) -> bool {
    let mut imports = program.module.imports.iter();
    matches!(program.world, World::Closed { .. })
        && imports.all(|import| matches!(import.entity, Entity::Func(func) if provides(program, func)))
}

/// Whether a call of `func` ends the process.
pub fn exits(program: &Program, func: FuncId) -> bool {
    provides(program, func) && name(&program.module, func) == Some("proc_exit")
}

/// The memory that the import `func` may write.
pub fn writes(module: &Module, func: FuncId) -> Footprint {
    // Each result that the call stores: the parameter that points at it, and its size.
    let results: Option<&[(u32, u64)]> = match name(module, func).unwrap_or_default() {
        "proc_exit"
        | "sched_yield"
        | "fd_advise"
        | "fd_allocate"
        | "fd_close"
        | "fd_datasync"
        | "fd_sync"
        | "fd_renumber"
        | "fd_fdstat_set_flags"
        | "fd_fdstat_set_rights"
        | "fd_filestat_set_size"
        | "fd_filestat_set_times"
        | "path_create_directory"
        | "path_filestat_set_times"
        | "path_link"
        | "path_remove_directory"
        | "path_rename"
        | "path_symlink"
        | "path_unlink_file" => Some(&[]),
        "args_sizes_get" | "environ_sizes_get" => Some(&[(0, 4), (1, 4)]),
        "clock_res_get" | "fd_tell" | "fd_prestat_get" => Some(&[(1, 8)]),
        "clock_time_get" => Some(&[(2, 8)]),
        "fd_fdstat_get" => Some(&[(1, 24)]),
        "fd_filestat_get" => Some(&[(1, 64)]),
        "fd_seek" => Some(&[(3, 8)]),
        "fd_write" => Some(&[(3, 4)]),
        "fd_pwrite" => Some(&[(4, 4)]),
        "path_filestat_get" => Some(&[(4, 64)]),
        "path_open" => Some(&[(8, 4)]),
        _ => None,
    };
    let is_pointer =
        |&(param, _): &(u32, u64)| module.signature(func).params.get(param as usize) == Some(&Type::I32);
    let mut writes = Footprint::default();
    match results.filter(|results| results.iter().all(is_pointer)) {
        Some(results) => {
            for &(param, size) in results {
                writes.add_span(Span::from_param(param, offsets(0, size)));
            }
        }
        None => writes.add_all_memory(),
    }
    writes
}
