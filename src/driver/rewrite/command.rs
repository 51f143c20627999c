//! Taking a module for a WASI command, whose host calls `_start` once and nothing else.

use anyhow::{Result, ensure};

use crate::decode::THREAD_SPAWN;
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
    // The host of such a module calls `wasi_thread_start` too, while `_start` runs.
    ensure!(
        !module.imports.iter().any(|import| import.is_named(THREAD_SPAWN)),
        "this is not a single-threaded WASI command: it imports `{THREAD_SPAWN}`; \
         optimize it without `--command`"
    );
    for import in &module.imports {
        ensure!(
            matches!(import.entity, Entity::Func(_)),
            "this is not a WASI command: it imports `{}.{}`, which is not a function",
            printable(&import.module),
            printable(&import.name)
        );
    }
    program.world = World::Closed { entries: vec![START.into()] };
    program.module.exports = program.live_exports().cloned().collect();
    Ok(())
}
