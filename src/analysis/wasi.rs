//! What our implementation of WASI does to a module's memory.

use super::{Footprint, Span, offsets};
use crate::ir::{FuncId, Module, Type};
use crate::runtime::imports::MODULE;

fn name(module: &Module, func: FuncId) -> Option<&str> {
    let import = &module.imports[module.funcs[func].import? as usize];
    (import.module == MODULE).then_some(&import.name)
}

/// Whether a call of `func` ends the process.
pub fn exits(module: &Module, func: FuncId) -> bool {
    name(module, func) == Some("proc_exit")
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
                writes.add_span(Span { param: Some(param), offsets: offsets(0, size) });
            }
        }
        None => writes.add_all_memory(),
    }
    writes
}
