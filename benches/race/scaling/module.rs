//! The module around a shape's functions.
//!
//! Its entry point reads standard input into memory, calls the shape's first function on a word of that, and
//! leaves the result where the host may see it. So no optimizer can fold the work away.

use std::borrow::Cow;

use wasm_encoder::{
    CodeSection, ConstExpr, ElementSection, Elements, EntityType, ExportKind, ExportSection, Function,
    FunctionSection, GlobalSection, GlobalType, ImportSection, InstructionSink, MemArg, MemArgTarget,
    MemorySection, MemoryType, Module, NameMap, NameSection, RefType, TableSection, TableType, TagKind,
    TagSection, TagType, TypeSection, ValType,
};

// The indices of functions. The shape's own start at `FIRST`.
const FD_READ: u32 = 0;
const START: u32 = 1;
pub const FIRST: u32 = 2;

// The indices of types.
const FD_READ_TYPE: u32 = 0;
const START_TYPE: u32 = 1;
pub const SHAPE_TYPE: u32 = 2;
const TAG_TYPE: u32 = 3;

const MEMORY_PAGES: u64 = 64;
/// The buffer for standard input follows the two words that describe it.
const BUFFER_ADDRESS: i32 = 8;
const BUFFER_BYTES: i32 = 2 << 20;

/// What a shape puts in its module.
#[derive(Default)]
pub struct Parts {
    /// Each has the type `(i32) -> (i32)`.
    pub functions: Vec<Function>,
    /// How many tables there are. Each holds all the functions but the first.
    pub tables: u32,
    /// How many tags there are. Each carries an `i32`.
    pub tags: u32,
    /// How many mutable `i32` globals there are.
    pub globals: u32,
    /// A function's index and its name.
    pub name: Option<(u32, String)>,
}

impl Parts {
    pub fn encode(&self) -> Vec<u8> {
        let mut imports = ImportSection::new();
        imports.import("wasi_snapshot_preview1", "fd_read", EntityType::Function(FD_READ_TYPE));
        let mut exports = ExportSection::new();
        exports.export("_start", ExportKind::Func, START).export("memory", ExportKind::Memory, 0);

        let mut functions = FunctionSection::new();
        let mut bodies = CodeSection::new();
        functions.function(START_TYPE);
        bodies.function(&start());
        for function in &self.functions {
            functions.function(SHAPE_TYPE);
            bodies.function(function);
        }

        let mut module = Module::new();
        module.section(&types()).section(&imports).section(&functions);
        module.section(&self.tables()).section(&memories());
        // Even an empty section of tags would make the module need exceptions.
        if self.tags > 0 {
            module.section(&self.tags());
        }
        module.section(&self.globals()).section(&exports).section(&self.elements()).section(&bodies);
        if let Some((function, name)) = &self.name {
            module.section(&names(*function, name));
        }
        module.finish()
    }

    fn table_contents(&self) -> Vec<u32> {
        (FIRST + 1..FIRST + self.functions.len() as u32).collect()
    }

    fn tables(&self) -> TableSection {
        let minimum = self.table_contents().len() as u64;
        let element_type = RefType::FUNCREF;
        let mut tables = TableSection::new();
        for _ in 0..self.tables {
            tables.table(TableType { element_type, table64: false, minimum, maximum: None, shared: false });
        }
        tables
    }

    fn elements(&self) -> ElementSection {
        let contents = self.table_contents();
        let mut elements = ElementSection::new();
        for table in 0..self.tables {
            elements.active(Some(table), &ConstExpr::i32_const(0), Elements::Functions(Cow::from(&contents)));
        }
        elements
    }

    fn tags(&self) -> TagSection {
        let mut tags = TagSection::new();
        for _ in 0..self.tags {
            tags.tag(TagType { kind: TagKind::Exception, func_type_idx: TAG_TYPE });
        }
        tags
    }

    fn globals(&self) -> GlobalSection {
        let ty = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
        let mut globals = GlobalSection::new();
        for _ in 0..self.globals {
            globals.global(ty, &ConstExpr::i32_const(0));
        }
        globals
    }
}

fn types() -> TypeSection {
    let mut types = TypeSection::new();
    types.ty().function([ValType::I32; 4], [ValType::I32]);
    types.ty().function([], []);
    types.ty().function([ValType::I32], [ValType::I32]);
    types.ty().function([ValType::I32], []);
    types
}

fn memories() -> MemorySection {
    let mut memories = MemorySection::new();
    let minimum = MEMORY_PAGES;
    memories.memory(MemoryType {
        minimum,
        maximum: None,
        memory64: false,
        shared: false,
        page_size_log2: None,
    });
    memories
}

fn names(function: u32, name: &str) -> NameSection {
    let mut functions = NameMap::new();
    functions.append(function, name);
    let mut names = NameSection::new();
    names.functions(&functions);
    names
}

fn start() -> Function {
    let mut start = Function::new([]);
    let code = &mut start.instructions();
    code.i32_const(0).i32_const(BUFFER_ADDRESS).i32_store(word(0));
    code.i32_const(0).i32_const(BUFFER_BYTES).i32_store(word(1));
    read_input(code);
    code.i32_const(0).i32_const(0).i32_load(word(2)).call(FIRST).i32_store(word(1));
    read_input(code);
    code.end();
    start
}

/// An access of the `index`th word after an address.
pub fn word(index: u32) -> MemArg {
    MemArg { offset: u64::from(index) * 4, align: 2, target: MemArgTarget::Memory(0), ordering: None }
}

/// Reads standard input into the buffer that the first two words of memory describe.
pub fn read_input(code: &mut InstructionSink) {
    code.i32_const(0).i32_const(0).i32_const(1).i32_const(BUFFER_ADDRESS).call(FD_READ).drop();
}
