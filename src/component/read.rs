//! Validating a component, and taking it apart into the components and core modules that it holds.

use std::ops::Range;

use anyhow::Result;
use cranelift_entity::{PrimaryMap, entity_impl};
use rayon::prelude::*;
use wasmparser::{self as wp, Chunk, Payload, ValidPayload};

use super::merge::CoreModule;
use crate::decode::{self, FOR_COMPONENTS};
use crate::support::demangle::QUALIFIER;

/// The most bytes of a module's name that are kept, since each of its functions repeats it.
const MAX_MODULE_NAME: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ComponentId(u32);
entity_impl!(ComponentId);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ModuleId(u32);
entity_impl!(ModuleId);

pub enum Definition<'a> {
    Module(ModuleId),
    Component(ComponentId),
    /// Any other section.
    Section(Payload<'a>),
}

pub struct Tree<'a> {
    pub components: PrimaryMap<ComponentId, Vec<Definition<'a>>>,
    pub modules: PrimaryMap<ModuleId, CoreModule<'a>>,
    /// Where each module is in the input.
    pub module_ranges: Vec<Range<usize>>,
}

impl ComponentId {
    pub const OUTERMOST: ComponentId = ComponentId(0);
}

/// Checks that `bytes` are a valid component, which uses no feature that we lack.
pub fn validate(bytes: &[u8]) -> Result<()> {
    decode::check_len(bytes.len() as u64)?;
    validate_all(bytes).map_err(|error| decode::explain_refusal(bytes, error.into()))
}

fn validate_all(bytes: &[u8]) -> wp::Result<()> {
    let mut validator = wp::Validator::new_with_features(FOR_COMPONENTS);
    let mut parser = wp::Parser::new(0);
    parser.set_features(FOR_COMPONENTS);
    let mut functions = vec![];
    for payload in parser.parse_all(bytes) {
        if let ValidPayload::Func(func, body) = validator.payload(&payload?)? {
            functions.push((func, body));
        }
    }
    let validate =
        |(func, body): (wp::FuncToValidate<_>, _)| func.into_validator(Default::default()).validate(&body);
    functions.into_par_iter().map(validate).find_first(Result::is_err).unwrap_or(Ok(()))
}

impl<'a> Tree<'a> {
    /// Reads a valid component.
    pub fn read(bytes: &'a [u8]) -> Result<Tree<'a>> {
        let mut tree =
            Tree { components: PrimaryMap::new(), modules: PrimaryMap::new(), module_ranges: vec![] };
        let mut pending = vec![(tree.components.push(vec![]), 0..bytes.len())];
        while let Some((id, range)) = pending.pop() {
            let mut definitions = vec![];
            for section in sections(bytes, range)? {
                definitions.push(match section {
                    Payload::ModuleSection { unchecked_range, .. } => {
                        let range = unchecked_range.start as usize..unchecked_range.end as usize;
                        let mut module = CoreModule::read(&bytes[range.clone()], unchecked_range.start)?;
                        if module.name.is_empty() {
                            module.name = format!("module{}", tree.modules.len());
                        }
                        tree.module_ranges.push(range);
                        Definition::Module(tree.modules.push(module))
                    }
                    Payload::ComponentSection { unchecked_range, .. } => {
                        let inner = tree.components.push(vec![]);
                        pending.push((inner, unchecked_range.start as usize..unchecked_range.end as usize));
                        Definition::Component(inner)
                    }
                    section => Definition::Section(section),
                });
            }
            tree.name_modules(&definitions)?;
            tree.components[id] = definitions;
        }
        for module in tree.modules.values_mut() {
            let kept = module.name.floor_char_boundary(MAX_MODULE_NAME);
            module.name = module.name[..kept].replace(QUALIFIER, "_");
        }
        Ok(tree)
    }

    /// Gives modules the names that their component has for them, which are shorter than their own.
    fn name_modules(&mut self, definitions: &[Definition]) -> Result<()> {
        let modules = module_index_space(definitions)?;
        for definition in definitions {
            let Definition::Section(Payload::CustomSection(section)) = definition else { continue };
            let wp::KnownCustom::ComponentName(subsections) = section.as_known() else { continue };
            for subsection in subsections.map_while(Result::ok) {
                let wp::ComponentName::CoreModules(names) = subsection else { continue };
                for naming in names.into_iter().map_while(Result::ok) {
                    if let Some(&Some(module)) = modules.get(naming.index as usize) {
                        self.modules[module].name = naming.name.into();
                    }
                }
            }
        }
        Ok(())
    }
}

/// A component's core modules by their indices, with a gap for each that it imports, aliases or exports.
fn module_index_space(definitions: &[Definition]) -> Result<Vec<Option<ModuleId>>> {
    use wp::ComponentAlias::{InstanceExport, Outer};
    use wp::ComponentExternalKind::Module;
    let mut modules = vec![];
    for definition in definitions {
        let mut gaps = 0;
        match definition {
            Definition::Module(module) => modules.push(Some(*module)),
            Definition::Section(Payload::ComponentImportSection(imports)) => {
                for import in imports.clone() {
                    gaps += usize::from(import?.ty.kind() == Module);
                }
            }
            Definition::Section(Payload::ComponentExportSection(exports)) => {
                for export in exports.clone() {
                    gaps += usize::from(export?.kind == Module);
                }
            }
            Definition::Section(Payload::ComponentAliasSection(aliases)) => {
                for alias in aliases.clone() {
                    if let InstanceExport { kind: Module, .. }
                    | Outer { kind: wp::ComponentOuterAliasKind::CoreModule, .. } = alias?
                    {
                        gaps += 1;
                    }
                }
            }
            _ => {}
        }
        modules.resize(modules.len() + gaps, None);
    }
    Ok(modules)
}

/// The sections of the valid component at `range`, without those of the modules and components inside it.
pub fn sections(bytes: &[u8], range: Range<usize>) -> Result<Vec<Payload<'_>>> {
    let mut parser = wp::Parser::new(range.start as u64);
    let mut rest = &bytes[range];
    let mut sections = vec![];
    loop {
        let Chunk::Parsed { consumed, payload } = parser.parse(rest, true)? else {
            unreachable!("the parser has all of its input")
        };
        rest = &rest[consumed..];
        match payload {
            Payload::Version { .. } => continue,
            Payload::End(_) => return Ok(sections),
            Payload::ModuleSection { ref unchecked_range, .. }
            | Payload::ComponentSection { ref unchecked_range, .. } => {
                rest = &rest[(unchecked_range.end - unchecked_range.start) as usize..];
            }
            _ => {}
        }
        sections.push(payload);
    }
}
