//! Which of a module's custom sections the output has, and telling the user of those that are lost.

use anyhow::{Result, bail};
use wasmparser::{Parser, Payload};

use super::Options;
use crate::encode::{Custom, Subject};
use crate::support::escape::printable;

pub struct Customs<'a> {
    /// These go to the encoder.
    pub kept: Vec<Custom<'a>>,
    /// Whether the input has DWARF, and the output is to have it too.
    pub keeps_dwarf: bool,
    /// These describe the old code, and nothing takes their place.
    lost: Vec<Custom<'a>>,
}

impl<'a> Customs<'a> {
    pub fn of(input: &'a [u8], options: &Options) -> Result<Customs<'a>> {
        let mut customs = Customs { kept: vec![], keeps_dwarf: false, lost: vec![] };
        for custom in Custom::all(input)? {
            match custom.subject() {
                Subject::Linking => {
                    bail!("this is a relocatable object file: link it first, and optimize the result")
                }
                subject if options.stripped.contains(&subject) => {}
                Subject::Dwarf if options.keep_lines && custom.name().starts_with(".debug_") => {
                    customs.keeps_dwarf = true;
                }
                Subject::SourceMap if options.source_map_url.is_some() => {}
                // It would go on naming the features that are gone.
                Subject::TargetFeatures if !options.lowered.is_empty() => customs.lost.push(custom),
                // The encoder writes these afresh.
                Subject::BranchHints => {}
                subject if subject.describes_code() => customs.lost.push(custom),
                _ => customs.kept.push(custom),
            }
        }
        Ok(customs)
    }

    pub fn notes(&self) -> Vec<String> {
        let mut notes = vec![];
        if !self.lost.is_empty() {
            let names: Vec<_> = self.lost.iter().map(|custom| printable(custom.name()).to_string()).collect();
            notes.push(format!("dropped the sections that refer to the old code: {}", names.join(", ")));
        }
        if self.lost.iter().any(|custom| custom.name() == ".debug_line") {
            notes.push("-g would keep the lines of DWARF".into());
        }
        if self.keeps_dwarf {
            notes.push(
                "kept the lines, functions and inlined calls of DWARF, but not its variables and types"
                    .into(),
            );
        }
        notes
    }
}

/// A copy of a valid module, less its custom sections about `subjects`.
pub fn without_sections(bytes: &[u8], subjects: &[Subject]) -> Result<Vec<u8>> {
    let mut module = wasm_encoder::Module::new();
    for payload in Parser::new(0).parse_all(bytes) {
        match payload? {
            Payload::CustomSection(section) if subjects.contains(&Subject::of(section.name())) => {}
            payload if let Some((id, range)) = payload.as_section() => {
                module.section(&wasm_encoder::RawSection {
                    id,
                    data: &bytes[range.start as usize..range.end as usize],
                });
            }
            _ => {}
        }
    }
    Ok(module.finish())
}

/// Adds a custom section at the end of a module.
pub fn append(module: &mut Vec<u8>, name: &str, data: &[u8]) {
    use wasm_encoder::Section;
    wasm_encoder::CustomSection { name: name.into(), data: data.into() }.append_to(module);
}

/// The bytes of the name sections of a module, or of all the modules of a component.
pub fn size_of_names(bytes: &[u8]) -> usize {
    let mut total = 0;
    for payload in Parser::new(0).parse_all(bytes).map_while(Result::ok) {
        if let Payload::CustomSection(section) = payload
            && Subject::of(section.name()) == Subject::Names
        {
            total += section.data().len();
        }
    }
    total
}
