//! Merging instances of core modules, and generated functions, into one core module.
//!
//! An instance's imports are resolved as it is added, so each becomes a direct use of what was exported. The ids
//! here count entities in the order in which they were added. `write` gives them their indices.
//!
//! | File | Job |
//! |---|---|
//! | `module` | reads a core module |
//! | `startup` | orders the segments and start functions of all instances |
//! | `numbering` | re-encodes an instance's definitions with the merged module's indices |
//! | `code`, `write` | write the function bodies, and the other sections |
//! | `origins` | leads from the merged code back to the input |

mod code;
mod module;
mod numbering;
mod origins;
mod startup;
mod write;

use anyhow::{Result, ensure};
use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use wasm_encoder::FuncType;
use wasmparser::{self as wp, ExternalKind, Operator};

pub use self::module::CoreModule;
pub use self::origins::Origins;
use crate::decode::MAX_MODULE_LEN;
use crate::ir::{Const, Entity, FuncId, GlobalId, MemoryId, Prim, TableId, TagId, evaluate};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct InstanceId(u32);
entity_impl!(InstanceId);

#[derive(Default)]
pub struct Merger<'a> {
    /// The offset in the input of the definition that is being carried out. Whatever is generated comes from there.
    pub position: u32,
    instances: PrimaryMap<InstanceId, Instance<'a>>,
    funcs: PrimaryMap<FuncId, Func>,
    tables: PrimaryMap<TableId, &'a wp::Table<'a>>,
    memories: PrimaryMap<MemoryId, wp::MemoryType>,
    /// What each global starts as, where that is known.
    globals: PrimaryMap<GlobalId, Option<Constant>>,
    tags: PrimaryMap<TagId, ()>,
    type_count: u32,
    elem_count: u32,
    data_count: u32,
    imports: FxHashMap<(String, String), FuncId>,
    exports: Vec<(String, Entity)>,
    /// The bytes of definitions and of code so far.
    size: u64,
}

struct Instance<'a> {
    module: &'a CoreModule<'a>,
    /// Where its code is said to be, if it is no part of the input.
    position: Option<u32>,
    /// What each of the module's indices stands for.
    funcs: Vec<FuncId>,
    tables: Vec<TableId>,
    memories: Vec<MemoryId>,
    globals: Vec<GlobalId>,
    tags: Vec<TagId>,
    first_type: u32,
    first_elem: u32,
    first_data: u32,
}

enum Func {
    Import {
        module: String,
        name: String,
        ty: FuncType,
    },
    /// By its position among the bodies of the instance's module.
    Defined {
        instance: InstanceId,
        body: usize,
    },
    Generated {
        function: Generated,
        position: u32,
    },
}

/// A function whose code has ids in place of indices.
pub struct Generated {
    pub name: String,
    pub ty: FuncType,
    pub body: Vec<u8>,
}

/// The value of a constant expression.
#[derive(Clone, Copy)]
enum Constant {
    Integer(u64),
    Null,
    Func(FuncId),
}

impl<'a> Merger<'a> {
    /// Counts `bytes` toward the limit on what a component may expand to. It may instantiate a part many times.
    pub fn charge(&mut self, bytes: u64) -> Result<()> {
        self.size += bytes;
        ensure!(
            self.size <= MAX_MODULE_LEN,
            "the component's instances and adapters are larger than the limit of {} MiB",
            MAX_MODULE_LEN >> 20
        );
        Ok(())
    }

    /// Adds an instance of one of the input's modules.
    pub fn instantiate(&mut self, module: &'a CoreModule<'a>, imports: &[Entity]) -> Result<InstanceId> {
        self.add_instance(module, imports, None)
    }

    /// Adds an instance of a module that is no part of the input.
    pub fn instantiate_own(&mut self, module: &'a CoreModule<'a>, imports: &[Entity]) -> Result<InstanceId> {
        self.add_instance(module, imports, Some(self.position))
    }

    fn add_instance(
        &mut self,
        module: &'a CoreModule<'a>,
        imports: &[Entity],
        position: Option<u32>,
    ) -> Result<InstanceId> {
        self.charge(module.len)?;
        let id = self.instances.next_key();
        let mut instance = Instance {
            module,
            position,
            funcs: vec![],
            tables: vec![],
            memories: vec![],
            globals: vec![],
            tags: vec![],
            first_type: self.type_count,
            first_elem: self.elem_count,
            first_data: self.data_count,
        };
        self.type_count += module.types.iter().map(|group| group.types().len() as u32).sum::<u32>();
        self.elem_count += module.elems.len() as u32;
        self.data_count += module.datas.len() as u32;
        for &import in imports {
            match import {
                Entity::Func(func) => instance.funcs.push(func),
                Entity::Table(table) => instance.tables.push(table),
                Entity::Memory(memory) => instance.memories.push(memory),
                Entity::Global(global) => instance.globals.push(global),
                Entity::Tag(tag) => instance.tags.push(tag),
            }
        }
        for body in 0..module.bodies.len() {
            instance.funcs.push(self.funcs.push(Func::Defined { instance: id, body }));
        }
        instance.tables.extend(module.tables.iter().map(|table| self.tables.push(table)));
        instance.memories.extend(module.memories.iter().map(|&memory| self.memories.push(memory)));
        instance.tags.extend(module.tags.iter().map(|_| self.tags.push(())));
        for global in &module.globals {
            let value = self.evaluate(&instance, &global.init_expr);
            instance.globals.push(self.globals.push(value));
        }
        Ok(self.instances.push(instance))
    }

    /// What `instance` exports as `name`, which validation has shown to exist.
    pub fn export_of(&self, instance: InstanceId, name: &str) -> Entity {
        let instance = &self.instances[instance];
        let export = instance.module.exports[name];
        let index = export.index as usize;
        match export.kind {
            ExternalKind::Func | ExternalKind::FuncExact => Entity::Func(instance.funcs[index]),
            ExternalKind::Table => Entity::Table(instance.tables[index]),
            ExternalKind::Memory => Entity::Memory(instance.memories[index]),
            ExternalKind::Global => Entity::Global(instance.globals[index]),
            ExternalKind::Tag => Entity::Tag(instance.tags[index]),
        }
    }

    /// Has the merged module import a function, unless it does already.
    pub fn import(&mut self, module: &str, name: &str, ty: FuncType) -> FuncId {
        let import = || self.funcs.push(Func::Import { module: module.into(), name: name.into(), ty });
        *self.imports.entry((module.into(), name.into())).or_insert_with(import)
    }

    pub fn add_function(&mut self, function: Generated) -> Result<FuncId> {
        self.charge((function.body.len() + function.name.len()) as u64)?;
        Ok(self.funcs.push(Func::Generated { function, position: self.position }))
    }

    /// Has the merged module export `entity`.
    pub fn export(&mut self, name: &str, entity: Entity) {
        self.exports.push((name.into(), entity));
    }

    /// The value of a constant expression of `instance`, if it is an integer or a plain reference.
    fn evaluate(&self, instance: &Instance, expression: &wp::ConstExpr) -> Option<Constant> {
        let mut stack = vec![];
        for operator in expression.get_operators_reader() {
            let value = match operator.ok()? {
                Operator::End => break,
                Operator::I32Const { value } => Constant::Integer(value.cast_unsigned().into()),
                Operator::I64Const { value } => Constant::Integer(value.cast_unsigned()),
                Operator::RefNull { .. } => Constant::Null,
                Operator::RefFunc { function_index } => {
                    Constant::Func(instance.funcs[function_index as usize])
                }
                Operator::GlobalGet { global_index } => {
                    self.globals[instance.globals[global_index as usize]]?
                }
                other => {
                    let prim = Prim::decode(&other)?;
                    let (Constant::Integer(b), Constant::Integer(a)) = (stack.pop()?, stack.pop()?) else {
                        return None;
                    };
                    let operands = [a, b].map(|bits| Const::new(prim.result().ty(), bits.into()));
                    Constant::Integer(evaluate(prim, &operands)?.unsigned())
                }
            };
            stack.push(value);
        }
        stack.pop()
    }
}
