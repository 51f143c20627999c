//! The compiler from end to end: a decoded program to an image, which `load` then places.

use anyhow::Result;

use super::generate::{generate, list_machine_ir};
use super::image::{Image, Linkage};
use super::lower::wide_multiply;
use crate::ir::Program;
use crate::passes::{self, Output};
use crate::settings::{OptLevel, Settings};

pub fn compile(mut program: Program, linkage: &Linkage, settings: &Settings) -> Result<Image> {
    optimize(&mut program, &Settings { keeps_types: linkage.store_types.is_some(), ..settings.clone() })?;
    generate(program, linkage, settings)
}

/// The machine IR that [`compile`] would emit, as text: each function with its allocation and live ranges.
pub fn machine_ir(mut program: Program, linkage: &Linkage, settings: &Settings) -> Result<String> {
    optimize(&mut program, settings)?;
    list_machine_ir(program, linkage, settings)
}

/// Runs the passes on a program that is to become machine code.
pub fn optimize(program: &mut Program, settings: &Settings) -> Result<()> {
    if settings.level > OptLevel::O0 {
        // This machine has a wide product that WebAssembly may lack, and the passes can build on it.
        program.transform_functions(wide_multiply::recognize);
    }
    passes::run(program, Output::MachineCode, settings)
}
