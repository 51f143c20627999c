//! The compiler from end to end: a decoded program to an image, which `elf` or `store` then loads.

use anyhow::Result;

use crate::ir::Program;
use crate::settings::Settings;
use crate::x64::{self, Image, Linkage};

pub fn to_image(mut program: Program, linkage: &Linkage, settings: &Settings) -> Result<Image> {
    x64::prepare(&mut program, settings);
    crate::passes::run(&mut program, settings)?;
    x64::generate(program, linkage, settings)
}
