//! The custom sections of the input, and what each becomes in the output.

use wasm_encoder::{self as we, NameMap, SectionId};
use wasmparser::{self as wp, KnownCustom, Payload};

use super::sections::ORDER;
use crate::encode::context::Context;
use crate::ir::Name;

/// What a custom section is about, as far as that decides its fate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Names,
    Producers,
    Dwarf,
    SourceMap,
    BranchHints,
    /// Any other annotations on instructions.
    CodeMetadata,
    /// Those that only Binaryen reads.
    ToolchainAnnotations,
    BuildId,
    TargetFeatures,
    /// Symbols and relocations.
    Linking,
    Other,
}

impl Subject {
    pub fn of(name: &str) -> Subject {
        match name {
            "name" | "component-name" => Subject::Names,
            "producers" => Subject::Producers,
            "build_id" => Subject::BuildId,
            "target_features" => Subject::TargetFeatures,
            "metadata.code.branch_hint" => Subject::BranchHints,
            "sourceMappingURL" => Subject::SourceMap,
            _ if name == "external_debug_info" || name.starts_with(".debug_") => Subject::Dwarf,
            _ if name.starts_with("metadata.code.") => Subject::CodeMetadata,
            _ if name.starts_with("binaryen.") => Subject::ToolchainAnnotations,
            _ if name == "linking" || name.starts_with("reloc.") => Subject::Linking,
            _ => Subject::Other,
        }
    }

    /// Whether it refers to code, by offset or as a whole, and so cannot outlive a change to the code.
    pub fn describes_code(self) -> bool {
        !matches!(self, Subject::Names | Subject::Producers | Subject::TargetFeatures | Subject::Other)
    }
}

#[derive(Clone)]
pub struct Custom<'a> {
    section: wp::CustomSectionReader<'a>,
    /// The last standard section before it.
    pub after: Option<SectionId>,
}

impl<'a> Custom<'a> {
    /// The custom sections of a valid module.
    pub fn all(bytes: &'a [u8]) -> wp::Result<Vec<Custom<'a>>> {
        let mut customs = vec![];
        let mut after = None;
        for payload in wp::Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::CustomSection(section) => customs.push(Custom { section, after }),
                payload if let Some(id) = standard_id(&payload) => after = Some(id),
                _ => {}
            }
        }
        Ok(customs)
    }

    pub fn name(&self) -> &'a str {
        self.section.name()
    }

    pub fn subject(&self) -> Subject {
        Subject::of(self.name())
    }

    pub fn write(&self, context: &Context, output: &mut we::Module) {
        match self.section.as_known() {
            KnownCustom::Name(old) => output.section(&names(old, context)),
            KnownCustom::Producers(ref old) if let Ok(new) = producers(old.clone()) => output.section(&new),
            _ => output
                .section(&we::CustomSection { name: self.name().into(), data: self.section.data().into() }),
        };
    }
}

fn standard_id(payload: &Payload) -> Option<SectionId> {
    let (id, _) = payload.as_section()?;
    ORDER.into_iter().find(|&known| known as u8 == id)
}

/// The names of the module and of its entities. Locals, labels, types and fields are made anew, and have none.
fn names(old: wp::NameSectionReader, context: &Context) -> we::NameSection {
    let Context { module, ref globals, ref indices, .. } = *context;
    type Subsection = fn(&mut we::NameSection, &NameMap);
    let mut section = we::NameSection::new();
    if let Some(Ok(wp::Name::Module { name, .. })) = old.into_iter().next() {
        section.module(name);
    }
    let mut add = |subsection: Subsection, names: Vec<&Name>| {
        let mut map = NameMap::new();
        for (index, name) in (0..).zip(names) {
            if let Some(name) = name {
                map.append(index, name);
            }
        }
        if !map.is_empty() {
            subsection(&mut section, &map);
        }
    };
    add(we::NameSection::functions, indices.funcs.order().iter().map(|&id| &module.funcs[id].name).collect());
    add(we::NameSection::tables, module.tables.values().map(|table| &table.name).collect());
    add(we::NameSection::memories, module.memories.values().map(|memory| &memory.name).collect());
    add(we::NameSection::globals, indices.globals.order().iter().map(|&id| &globals.all[id].name).collect());
    add(we::NameSection::elements, module.elems.values().map(|elem| &elem.name).collect());
    add(we::NameSection::data, module.datas.values().map(|data| &data.name).collect());
    add(we::NameSection::tags, module.tags.values().map(|tag| &tag.name).collect());
    section
}

/// The old section, with this tool among those that have processed the module.
fn producers(old: wp::ProducersSectionReader) -> wp::Result<we::ProducersSection> {
    const TOOLS: &str = "processed-by";
    const TOOL: &str = env!("CARGO_PKG_NAME");
    let mut section = we::ProducersSection::new();
    let mut tools = we::ProducersField::new();
    for field in old {
        let field = field?;
        let mut copy = we::ProducersField::new();
        for value in field.values {
            let value = value?;
            match field.name {
                TOOLS if value.name == TOOL => continue,
                TOOLS => tools.value(value.name, value.version),
                _ => copy.value(value.name, value.version),
            };
        }
        if field.name != TOOLS {
            section.field(field.name, &copy);
        }
    }
    section.field(TOOLS, tools.value(TOOL, env!("CARGO_PKG_VERSION")));
    Ok(section)
}
