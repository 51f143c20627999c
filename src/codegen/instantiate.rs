//! Instantiation, split between compile time and run time.
//!
//! Active segments are applied in order at compile time for as long as each is sure to succeed and needs
//! nothing imported. What remains, and the call of the start function, becomes one more function of the
//! program, so it traps just where the specification's steps would. What a segment writes comes from
//! `analysis::Placement`, as it does for the optimizer, so the two agree.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::image::Extent;
use crate::analysis::{MemoryContents, Placement, TableContents};
use crate::ir::*;

/// The unit in which a memory's contents are kept.
const CHUNK: u64 = 4096;
/// An array that repeats its element more often than this would take too much of the file.
const MAX_REPEATED_IN_IMAGE: u32 = 16;

/// The state of an instance before its instantiating function runs.
pub struct Initial {
    pub function: FuncId,
    /// Whether that does anything.
    pub has_work: bool,
    /// Each table's elements, up to the last that is set.
    pub tables: SecondaryMap<TableId, Vec<Option<FuncId>>>,
    memories: PrimaryMap<MemoryId, Vec<Extent>>,
    /// Globals that stand for an item of an element segment, so that the function can compute that item.
    pub items: Vec<(GlobalId, ElemId, usize)>,
    /// The global that holds each object that the function allocates. The others lie in the image.
    pub object_globals: SecondaryMap<ObjectId, Option<GlobalId>>,
}

impl Initial {
    /// The parts of a memory that are not zero.
    pub fn contents(&self, memory: MemoryId) -> Vec<Extent> {
        let copy = |extent: &Extent| Extent { offset: extent.offset, bytes: extent.bytes.clone() };
        self.memories[memory].iter().map(copy).collect()
    }
}

/// Adds the instantiating function, and empties each segment that is dropped before it runs.
pub fn prepare(program: &mut Program) -> Initial {
    let module = &mut program.module;
    let mut body = Body::new();
    let object_globals = allocate_objects(module, &program.world, &mut body);
    let items = add_globals_for_items(module);
    for (id, global) in module.globals.iter() {
        if let GlobalSource::Init(init @ Init::Computed(_)) = &global.source {
            let value = body.evaluate(module, init);
            body.append(Op::GlobalSet(id), &[value]);
        }
    }
    let tables = initialize_tables(module, &mut body);
    let memories = initialize_memories(module, &mut body);
    if let Some(start) = module.start {
        body.append(Op::Call(start), &[]);
    }
    let has_work = !body.function.blocks[Block::ENTRY].insts.is_empty();
    body.function.set_exit(Block::ENTRY, Exit::Return, &[], &[]);

    let ty = module.types.intern(Signature::default());
    let origin = module.funcs.len() as u32;
    module.funcs.push(FuncDecl { ty, import: None, name: Some("instantiate".into()), origin, clone: 0 });
    let function = program.bodies.push(Some(body.function));
    Initial { function, has_work, tables, memories, items, object_globals }
}

/// Allocates the objects that cannot lie in the image, and makes each initializer that names one read its global.
///
/// In an open world that is all of them, since the heap may outlive the image.
fn allocate_objects(
    module: &mut Module,
    world: &World,
    body: &mut Body,
) -> SecondaryMap<ObjectId, Option<GlobalId>> {
    let mut globals: SecondaryMap<ObjectId, Option<GlobalId>> = SecondaryMap::new();
    for (id, object) in module.objects.iter() {
        let is_constant = |value: &Init| match *value {
            Init::Const(_) | Init::Func(_) => true,
            Init::Object(earlier) => globals[earlier].is_none(),
            Init::Computed(_) => false,
        };
        let is_small =
            object.repeated_len.is_none() || object.len().is_some_and(|len| len <= MAX_REPEATED_IN_IMAGE);
        if matches!(world, World::Open) || !is_small || !object.values.iter().all(is_constant) {
            let source = GlobalSource::Init(Init::Const(Const::zero(Type::AnyRef)));
            let global = module.globals.push(Global { ty: Type::AnyRef, mutable: true, source, name: None });
            let value = body.allocate(module, object);
            body.append(Op::GlobalSet(global), &[value]);
            globals[id] = Some(global);
        }
    }
    for init in module.inits_mut() {
        if let Some(global) = init.object().and_then(|object| globals[object]) {
            *init = Init::Computed([InitStep::Global(global)].into());
        }
    }
    globals
}

fn add_globals_for_items(module: &mut Module) -> Vec<(GlobalId, ElemId, usize)> {
    let mut items = vec![];
    for (id, elem) in module.elems.iter() {
        for (position, item) in elem.items.iter().enumerate() {
            if let Init::Computed(_) = item {
                let source = GlobalSource::Init(item.clone());
                let global = module.globals.push(Global { ty: elem.ty, mutable: true, source, name: None });
                items.push((global, id, position));
            }
        }
    }
    items
}

fn initialize_tables(module: &mut Module, body: &mut Body) -> SecondaryMap<TableId, Vec<Option<FuncId>>> {
    let mut tables: SecondaryMap<TableId, TableContents> = SecondaryMap::new();
    for (id, table) in module.tables.iter() {
        if let Some(contents) = TableContents::before_segments(module, table) {
            tables[id] = contents;
        } else if let Some(init) = &table.init {
            body.fill_table(module, id, init);
        }
    }
    for id in module.elems.keys() {
        let elem = &module.elems[id];
        match &elem.mode {
            SegmentMode::Passive => continue,
            SegmentMode::Declared => {}
            SegmentMode::Active { target, offset } => match Placement::of_elem(module, elem) {
                Some(placement) if !body.has_deferred_write => {
                    tables[*target].write(placement.start, &elem.items)
                }
                _ => {
                    body.copy_segment(module, Op::TableInit(*target, id), offset, elem.items.len());
                    body.append(Op::ElemDrop(id), &[]);
                    continue;
                }
            },
        }
        module.elems[id].items = vec![];
    }
    tables.iter_mut().map(|(id, contents)| (id, std::mem::take(contents).into_slots())).collect()
}

fn initialize_memories(module: &mut Module, body: &mut Body) -> PrimaryMap<MemoryId, Vec<Extent>> {
    let mut memories: SecondaryMap<MemoryId, MemoryContents> = SecondaryMap::new();
    let mut applied = vec![];
    for (id, data) in module.datas.iter() {
        let SegmentMode::Active { target, offset } = &data.mode else { continue };
        match Placement::of_data(module, data) {
            Some(placement) if !body.has_deferred_write => {
                memories[*target].write(id, placement);
                applied.push(id);
            }
            _ => {
                body.copy_segment(module, Op::MemoryInit(*target, id), offset, data.bytes.len());
                body.append(Op::DataDrop(id), &[]);
            }
        }
    }
    let extents = module.memories.keys().map(|id| extents(module, &memories[id])).collect();
    for id in applied {
        module.datas[id].bytes = vec![];
    }
    extents
}

/// The chunks that are not all zero, with neighbours joined.
fn extents(module: &Module, contents: &MemoryContents) -> Vec<Extent> {
    let mut extents: Vec<Extent> = vec![];
    for (mut address, mut bytes) in contents.pieces(module) {
        while !bytes.is_empty() {
            let chunk = address - address % CHUNK;
            let (part, rest) = bytes.split_at(bytes.len().min((chunk + CHUNK - address) as usize));
            if part.iter().any(|&byte| byte != 0) {
                if extents.last().is_none_or(|last| last.offset + (last.bytes.len() as u64) < chunk) {
                    extents.push(Extent { offset: chunk, bytes: vec![] });
                }
                let last = extents.last_mut().expect("an extent reaches this chunk");
                last.bytes.resize((chunk + CHUNK - last.offset) as usize, 0);
                last.bytes[(address - last.offset) as usize..][..part.len()].copy_from_slice(part);
            }
            address += part.len() as u64;
            bytes = rest;
        }
    }
    extents
}

/// The instantiating function, which is one block.
struct Body {
    function: Function,
    /// Whether it writes a table or a memory. Every later segment must then wait its turn, since that write
    /// may trap or be overwritten.
    has_deferred_write: bool,
}

impl Body {
    fn new() -> Body {
        let mut function = Function::default();
        function.add_block(&[]);
        Body { function, has_deferred_write: false }
    }

    fn append(&mut self, op: Op, args: &[Value]) {
        self.function.append(Block::ENTRY, op, args, None);
    }

    fn evaluate(&mut self, module: &Module, init: &Init) -> Value {
        let function = &mut self.function;
        let steps = match init {
            Init::Const(constant) => return function.add_const(*constant),
            Init::Func(func) => {
                return function.append(Block::ENTRY, Op::RefFunc(*func), &[], Some(Type::FuncRef));
            }
            Init::Object(object) => {
                return function.append(Block::ENTRY, Op::Gc(Gc::Object(*object)), &[], Some(Type::AnyRef));
            }
            Init::Computed(steps) => steps,
        };
        let mut stack = vec![];
        for &step in steps {
            let value = match step {
                InitStep::Const(constant) => function.add_const(constant),
                InitStep::Global(id) => {
                    function.append(Block::ENTRY, Op::GlobalGet(id), &[], Some(module.globals[id].ty))
                }
                InitStep::RefI31 => {
                    let args = stack.split_off(stack.len() - 1);
                    function.append(Block::ENTRY, Op::Gc(Gc::RefI31), &args, Some(Type::AnyRef))
                }
                InitStep::Binary(prim) => {
                    let args = stack.split_off(stack.len() - 2);
                    function.append_prim(Block::ENTRY, prim, &args)
                }
            };
            stack.push(value);
        }
        stack[0]
    }

    fn allocate(&mut self, module: &Module, object: &Object) -> Value {
        let operands = object.values.iter().chain(&object.repeated_len);
        let args: Vec<Value> = operands.map(|init| self.evaluate(module, init)).collect();
        self.function.append(Block::ENTRY, Op::Gc(object.allocator(&module.types)), &args, Some(Type::AnyRef))
    }

    fn fill_table(&mut self, module: &Module, table: TableId, init: &Init) {
        let limits = module.tables[table].limits;
        let start = self.function.add_int(limits.index, 0);
        let len = self.function.add_const(Const::new(limits.index, limits.min.into()));
        let value = self.evaluate(module, init);
        self.append(Op::TableFill(table), &[start, value, len]);
        self.has_deferred_write = true;
    }

    /// Copies a whole segment to `offset`.
    fn copy_segment(&mut self, module: &Module, copy: Op, offset: &Init, len: usize) {
        let start = self.function.add_int(Type::I32, 0);
        let len = self.function.add_int(Type::I32, len as i64);
        let offset = self.evaluate(module, offset);
        self.append(copy, &[offset, start, len]);
        self.has_deferred_write = true;
    }
}
