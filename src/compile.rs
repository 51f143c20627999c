//! The compiler from end to end: a decoded program to an image, which `elf` or `store` then loads.

use anyhow::Result;

use crate::ir::Program;
use crate::passes;
use crate::settings::Settings;
use crate::x64::{self, Image, Linkage};

pub fn to_image(mut program: Program, linkage: &Linkage, settings: &Settings) -> Result<Image> {
    optimize(&mut program, settings)?;
    x64::generate(program, linkage, settings)
}

/// Runs the passes on a program that is to become machine code.
pub fn optimize(program: &mut Program, settings: &Settings) -> Result<()> {
    x64::prepare(program, settings);
    passes::run(program, settings)
}
