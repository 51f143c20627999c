//! Definitions that can take the place of imports.

use anyhow::Result;
use wasmparser::{FunctionBody, Operator, Parser, Payload};

use crate::decode;
use crate::ir::{Const, Entity, FuncId, GlobalSource, Init, Limits, Module, Program, Type, World};
use crate::settings::Settings;

/// One of a script's modules, in both forms.
pub struct Source {
    pub binary: Vec<u8>,
    pub program: Program,
}

impl Source {
    pub fn new(binary: Vec<u8>, settings: &Settings) -> Result<Source> {
        let program = decode::program(&binary, World::Open, settings)?;
        Ok(Source { binary, program })
    }

    /// The encoded body of a function that the module defines.
    fn body(&self, func: FuncId) -> Option<FunctionBody<'_>> {
        let imported = self.program.module.imports.iter().filter_map(|import| import.entity.func()).count();
        let mut bodies = Parser::new(0).parse_all(&self.binary).filter_map(|payload| match payload {
            Ok(Payload::CodeSectionEntry(body)) => Some(body),
            _ => None,
        });
        bodies.nth(func.as_u32() as usize - imported)
    }
}

#[derive(Clone)]
pub enum StandIn {
    /// The import stays, for the executable's runtime to provide.
    Wasi,
    /// A function with this encoded body, which uses no state and no index.
    Function(Vec<u8>),
    /// An immutable global that holds a number or a vector.
    Global(Const),
    /// A table of null function references.
    Table(Limits),
    Memory {
        limits: Limits,
        shared: bool,
    },
}

impl StandIn {
    pub fn empty_function() -> StandIn {
        let mut function = wasm_encoder::Function::new([]);
        function.instructions().end();
        StandIn::Function(function.into_raw_body())
    }

    /// A copy of an entity of `source`, if no importer could tell the copy from the original. `imports` are
    /// the stand-ins for the imports of `source` itself.
    pub fn copy_of(entity: Entity, source: &Source, imports: &[StandIn]) -> Option<StandIn> {
        let module = &source.program.module;
        if let Some(position) = module.imports.iter().position(|import| import.entity == entity) {
            return match &imports[position] {
                copy @ (StandIn::Function(_) | StandIn::Global(_)) => Some(copy.clone()),
                StandIn::Wasi | StandIn::Table(_) | StandIn::Memory { .. } => None,
            };
        }
        match entity {
            Entity::Func(func) => {
                let body = source.body(func)?;
                if !is_self_contained(&body) {
                    return None;
                }
                Some(StandIn::Function(body.as_bytes().to_vec()))
            }
            Entity::Global(global) => {
                let global = &module.globals[global];
                let GlobalSource::Init(Init::Const(value)) = global.source else { return None };
                if global.mutable || global.ty.is_reference() {
                    return None;
                }
                Some(StandIn::Global(value))
            }
            Entity::Table(_) | Entity::Memory(_) | Entity::Tag(_) => None,
        }
    }

    /// A table or memory of `module` as it is before any segment or call has written to it.
    pub fn fresh(module: &Module, entity: Entity) -> Option<StandIn> {
        match entity {
            Entity::Table(table) if module.tables[table].element == Type::FuncRef => {
                Some(StandIn::Table(module.tables[table].limits))
            }
            Entity::Memory(memory) => {
                let memory = &module.memories[memory];
                Some(StandIn::Memory { limits: memory.limits, shared: memory.shared })
            }
            _ => None,
        }
    }
}

/// Whether the bytes of `body` mean the same in any module. Scripts export functions that return a constant
/// or an argument, so this knows no more operators than those need.
fn is_self_contained(body: &FunctionBody) -> bool {
    let (Ok(locals), Ok(operators)) = (body.get_locals_reader(), body.get_operators_reader()) else {
        return false;
    };
    locals.get_count() == 0 && operators.into_iter().all(|operator| operator.is_ok_and(is_plain))
}

fn is_plain(operator: Operator) -> bool {
    use Operator::*;
    matches!(
        operator,
        I32Const { .. }
            | I64Const { .. }
            | F32Const { .. }
            | F64Const { .. }
            | LocalGet { .. }
            | Drop
            | Nop
            | Unreachable
            | Return
            | End
    )
}
