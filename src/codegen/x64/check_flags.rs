//! A verifier for the flags: each instruction that reads them must find those of a comparison.
//!
//! The flags are no value in machine IR, so selection must keep a comparison and its readers together, in one
//! block, with nothing between them that changes the flags. Loading a constant is the easy mistake, since
//! zero is loaded by `xor`. One pass.

use anyhow::{Result, ensure};

use crate::analysis::Cfg;
use crate::codegen::machine::asm::FlagEffect;
use crate::codegen::mir::{Kind, Location, Mir};
use crate::codegen::regalloc::{Allocation, Move};

pub fn check_flags(mir: &Mir, cfg: &Cfg, allocation: &Allocation) -> Result<()> {
    for block in cfg.blocks() {
        let mut holds_comparison = false;
        for inst in mir.block(block) {
            if allocation.moves_before(inst).iter().any(loads_constant) {
                holds_comparison = false;
            }
            let kind = mir.insts[inst].kind;
            let effect = effect(kind);
            if let FlagEffect::Reads | FlagEffect::ReadsAndChanges = effect {
                ensure!(holds_comparison, "{kind:?} in {block} reads flags that are not a comparison's");
            }
            match effect {
                FlagEffect::Compares => holds_comparison = true,
                FlagEffect::Changes | FlagEffect::ReadsAndChanges => holds_comparison = false,
                FlagEffect::Keeps | FlagEffect::Reads => {}
            }
        }
    }
    Ok(())
}

fn loads_constant(step: &Move) -> bool {
    matches!(step, Move::Copy { from: Location::Constant(_), .. })
}

fn effect(kind: Kind) -> FlagEffect {
    match kind {
        Kind::Op { opcode, .. } => opcode.flag_effect(),
        Kind::TrapIf(..) | Kind::Branch(_) | Kind::Switch { default_if: Some(_), .. } => FlagEffect::Reads,
        Kind::SlowPathIf { .. } | Kind::LoadUnless { .. } => FlagEffect::ReadsAndChanges,
        Kind::Label
        | Kind::Constant(_)
        | Kind::Divide { .. }
        | Kind::AtomicUpdate { .. }
        | Kind::Call { .. }
        | Kind::Jump
        | Kind::Switch { default_if: None, .. }
        | Kind::Catch { .. }
        | Kind::TailCall { .. }
        | Kind::Return
        | Kind::Trap(_) => FlagEffect::Changes,
    }
}
