//! Taking a module for a WASI command, whose host calls `_start` once, and `wasi_thread_start` in each thread that
//! it spawns.

use anyhow::{Result, ensure};

use crate::ir::{Entity, Program, World};
use crate::runtime::imports::START;
use crate::support::escape::printable;

/// Takes `program` for a WASI command, and drops the exports that a host of one has no use for.
pub fn close_world(program: &mut Program) -> Result<()> {
    let module = &program.module;
    ensure!(
        matches!(module.export(START), Some(Entity::Func(_))),
        "this is not a WASI command: it exports no function `{START}`"
    );
    for import in &module.imports {
        ensure!(
            import.entity.func().is_some() || module.is_shared_memory(import),
            "this is not a WASI command: it imports `{}.{}`, which is not a function or a shared memory",
            printable(&import.module),
            printable(&import.name)
        );
    }
    program.world = World::Closed { entries: vec![START.into()] };
    program.module.exports = program.live_exports().cloned().collect();
    Ok(())
}
