//! Optimizing each core module of a component.
//!
//! A module keeps its imports and exports, and the rest of the component is copied byte for byte, so its type stays
//! as it was. Each module is optimized for any use, since the component may instantiate it twice, or export it.

use std::vec;

use anyhow::{Context, Result, ensure};
use wasm_encoder::{Component, ComponentSectionId, RawSection};
use wasmparser::Payload;

use super::{Input, Optimized, Options, Subject, optimize_module};
use crate::component::{self, Entry};
use crate::ir::World;
use crate::settings::Settings;
use crate::{decode, profile};

/// A component that is being copied.
struct Open<'a> {
    remaining: vec::IntoIter<Payload<'a>>,
    output: Component,
}

pub fn optimize(input: &[u8], options: &Options) -> Result<Optimized> {
    let has_map = options.source_map.is_some() || options.source_map_url.is_some();
    ensure!(!has_map, "a source map describes one module, and this is a component");
    if options.command {
        component::link(input, Entry::Command)?;
    } else {
        component::validate(input)?;
    }
    let for_modules = Options { command: false, ..options.clone() };
    let open = |range| -> Result<Open> {
        Ok(Open { remaining: component::sections(input, range)?.into_iter(), output: Component::new() })
    };

    let (mut current, mut around) = (open(0..input.len())?, vec![]);
    let (mut notes, mut module_count) = (Vec::from_iter(check_profile(input, &options.settings)?), 0);
    loop {
        let Some(section) = current.remaining.next() else {
            let Some(outer) = around.pop() else { break };
            let inner = std::mem::replace(&mut current, outer).output.finish();
            current.output.section(&RawSection { id: ComponentSectionId::Component.into(), data: &inner });
            continue;
        };
        let (id, range) = section.as_section().expect("it is a section");
        let range = range.start as usize..range.end as usize;
        match section {
            Payload::ComponentSection { .. } => around.push(std::mem::replace(&mut current, open(range)?)),
            Payload::ModuleSection { .. } => {
                let name = format!("core module {module_count}");
                module_count += 1;
                let bytes = &input[range];
                let optimize = || optimize_module(bytes, Input::decode(bytes, &for_modules)?, &for_modules);
                let module = optimize().with_context(|| name.clone())?;
                notes.extend(module.notes.iter().map(|note| format!("{name}: {note}")));
                current.output.section(&RawSection { id, data: &module.bytes });
            }
            Payload::CustomSection(section) if options.stripped.contains(&Subject::of(section.name())) => {}
            _ => _ = current.output.section(&RawSection { id, data: &input[range] }),
        }
    }
    let bytes = current.output.finish();
    if options.settings.verify {
        component::validate(&bytes).context("internal error: the output is not valid")?;
    }
    Ok(Optimized { bytes, notes, source_map: None })
}

/// A profile is of all the core modules, linked into one, so only that can show whether it fits. Each module then
/// finds its own functions in it by their shapes.
fn check_profile(input: &[u8], settings: &Settings) -> Result<Option<String>> {
    if settings.guide.is_none() {
        return Ok(None);
    }
    let linked = component::link(input, Entry::Command).or_else(|_| component::link(input, Entry::All))?;
    profile::check_fit(&decode::program(&linked.module, World::Open, settings)?)
}
