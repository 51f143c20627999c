//! Modules that grow in one way only, each aimed at a place where compilers turn quadratic.
//!
//! Every value comes from memory and ends up there, and the entry point reads standard input first, so that
//! no optimizer can fold the work away.

use wasm_encoder::{
    BlockType, CodeSection, EntityType, ExportKind, ExportSection, Function, FunctionSection, ImportSection,
    InstructionSink, MemArg, MemArgTarget, MemorySection, MemoryType, Module, TypeSection, ValType,
};

pub struct Shape {
    pub name: &'static str,
    /// The functions of a module of this size, each of type `(i32) -> (i32)`. The first one is called.
    functions: fn(u32) -> Vec<Function>,
}

pub const ALL: [Shape; 12] = [
    Shape { name: "nested-blocks", functions: nested_blocks },
    Shape { name: "nested-ifs", functions: nested_ifs },
    Shape { name: "nested-loops", functions: nested_loops },
    Shape { name: "br-table", functions: br_table },
    Shape { name: "live-in-block", functions: |n| live(n, |_, _| {}) },
    Shape { name: "live-over-calls", functions: |n| live(n, |code, _| read_input(code)) },
    Shape { name: "live-over-blocks", functions: |n| live(n, conditional_store) },
    Shape { name: "stores-loads", functions: |n| stores_then_loads(n, |_, _| {}) },
    Shape { name: "stores-blocks-loads", functions: |n| stores_then_loads(n, conditional_store) },
    Shape { name: "locals", functions: locals },
    Shape { name: "call-chain", functions: |n| calls(n, false) },
    Shape { name: "call-cycle", functions: |n| calls(n, true) },
];

/// The indices of functions: the import, `_start`, and the shape's own from `FIRST` on.
const FD_READ: u32 = 0;
const START: u32 = 1;
const FIRST: u32 = 2;

/// The index of each function's parameter.
const X: u32 = 0;

impl Shape {
    pub fn module(&self, size: u32) -> Vec<u8> {
        let (mut types, mut imports) = (TypeSection::new(), ImportSection::new());
        types.ty().function([ValType::I32; 4], [ValType::I32]);
        types.ty().function([], []);
        types.ty().function([ValType::I32], [ValType::I32]);
        imports.import("wasi_snapshot_preview1", "fd_read", EntityType::Function(FD_READ));

        let mut start = Function::new([]);
        let code = &mut start.instructions();
        // One buffer, which covers all the words that follow it.
        code.i32_const(0).i64_const(1 << 53 | 8).i64_store(word(0));
        read_input(code);
        code.i32_const(0).i32_const(0).i32_load(word(2)).call(FIRST).i32_store(word(1));
        read_input(code);
        code.end();

        let (mut functions, mut bodies) = (FunctionSection::new(), CodeSection::new());
        functions.function(START);
        bodies.function(&start);
        for function in (self.functions)(size) {
            functions.function(FIRST);
            bodies.function(&function);
        }

        let (mut memories, mut exports) = (MemorySection::new(), ExportSection::new());
        let (memory64, shared) = (false, false);
        memories.memory(MemoryType { minimum: 64, maximum: None, memory64, shared, page_size_log2: None });
        exports.export("_start", ExportKind::Func, START).export("memory", ExportKind::Memory, 0);
        let mut module = Module::new();
        module.section(&types).section(&imports).section(&functions).section(&memories).section(&exports);
        module.section(&bodies);
        module.finish()
    }
}

fn function(locals: u32, body: impl FnOnce(&mut InstructionSink)) -> Function {
    let mut function = Function::new([(locals, ValType::I32)]);
    body(&mut function.instructions());
    function.instructions().end();
    function
}

fn word(index: u32) -> MemArg {
    MemArg { offset: u64::from(index) * 4, align: 2, target: MemArgTarget::Memory(0), ordering: None }
}

fn read_input(code: &mut InstructionSink) {
    code.i32_const(0).i32_const(0).i32_const(1).i32_const(8).call(FD_READ).drop();
}

/// Pushes an input that differs for each `index`.
fn input(code: &mut InstructionSink, index: u32) {
    code.i32_const(16).i32_load(word(index));
}

/// `x = x * 3 + input`
fn update(code: &mut InstructionSink, index: u32) {
    input(code.local_get(X).i32_const(3).i32_mul(), index);
    code.i32_add().local_set(X);
}

/// Two more blocks, with a store that is apart from those at `x`.
fn conditional_store(code: &mut InstructionSink, index: u32) {
    input(code, index);
    code.if_(BlockType::Empty).local_get(X).local_get(X).i32_store(word(100_000 + index)).end();
}

fn nested_blocks(n: u32) -> Vec<Function> {
    vec![function(0, |code| {
        for index in 0..n {
            update(code.block(BlockType::Empty), index);
            code.local_get(X).br_if(0);
        }
        (n..2 * n).for_each(|index| update(code.end(), index));
        code.local_get(X);
    })]
}

fn nested_ifs(n: u32) -> Vec<Function> {
    vec![function(0, |code| {
        (0..n).for_each(|index| update(code.local_get(X).if_(BlockType::Empty), index));
        (0..n).for_each(|index| _ = code.end().local_get(X).local_get(X).i32_store(word(index)));
        code.local_get(X);
    })]
}

fn nested_loops(n: u32) -> Vec<Function> {
    vec![function(0, |code| {
        (0..n).for_each(|index| update(code.loop_(BlockType::Empty), index));
        for index in n..2 * n {
            update(code, index);
            code.local_get(X).br_if(0).end();
        }
        code.local_get(X);
    })]
}

/// An interpreter's loop.
fn br_table(n: u32) -> Vec<Function> {
    vec![function(0, |code| {
        code.loop_(BlockType::Empty);
        (0..=n).for_each(|_| _ = code.block(BlockType::Empty));
        code.local_get(X).i32_load(word(0)).br_table(0..n, n);
        for index in 0..n {
            update(code.end(), index);
            code.br(n - index);
        }
        code.end().end().local_get(X);
    })]
}

/// Loads `n` values, overwrites where they may have come from, does `between` `n` times, and combines them.
fn live(n: u32, between: fn(&mut InstructionSink, u32)) -> Vec<Function> {
    vec![function(n, |code| {
        (1..=n).for_each(|local| _ = code.local_get(X).i32_load(word(local)).local_set(local));
        read_input(code);
        (0..n).for_each(|index| between(code, index));
        code.local_get(X);
        (1..=n).for_each(|local| _ = code.local_get(local).i32_rotl());
    })]
}

fn stores_then_loads(n: u32, between: fn(&mut InstructionSink, u32)) -> Vec<Function> {
    vec![function(0, |code| {
        for index in 0..n {
            code.local_get(X).local_get(X).i32_const(index as i32).i32_xor().i32_store(word(index));
        }
        (0..n).for_each(|index| between(code, index));
        code.local_get(X);
        (0..n).for_each(|index| _ = code.local_get(X).i32_load(word(index)).i32_rotl());
    })]
}

/// Each local starts as zero, may be set from the one before it, and is carried around a loop.
fn locals(n: u32) -> Vec<Function> {
    vec![function(n, |code| {
        code.loop_(BlockType::Empty);
        for local in 1..=n {
            input(code, local);
            code.if_(BlockType::Empty).local_get(local - 1).local_get(local).i32_add().local_set(local).end();
        }
        code.local_get(n).br_if(0).end().local_get(n - 1);
    })]
}

fn calls(n: u32, is_cycle: bool) -> Vec<Function> {
    let link = |index: u32| {
        function(0, |code| {
            update(code, index);
            if is_cycle || index + 1 < n {
                code.local_get(X).if_(BlockType::Empty).local_get(X);
                code.local_get(X).call(FIRST + (index + 1) % n).i32_store(word(index)).end();
            }
            code.local_get(X);
        })
    };
    (0..n).map(link).collect()
}
