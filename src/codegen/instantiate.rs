//! Instantiation, split between compile time and run time.
//!
//! Active segments are applied in order at compile time for as long as each is sure to succeed and needs
//! nothing imported. What remains, and the call of the start function, becomes one more function of the
//! program, so it traps just where the specification's steps would.

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, SecondaryMap};

use super::image::Extent;
use crate::ir::*;

/// The unit in which a memory's contents are kept.
const CHUNK: usize = 4096;

/// The state of an instance before its instantiating function runs.
pub struct Initial {
    pub function: FuncId,
    /// Each table's elements, up to the last that is set.
    pub tables: SecondaryMap<TableId, Vec<Option<FuncId>>>,
    chunks: BTreeMap<(MemoryId, usize), Box<[u8; CHUNK]>>,
    /// Globals that stand for an item of an element segment, so that the function can compute that item.
    pub items: Vec<(GlobalId, ElemId, usize)>,
}

/// Adds the instantiating function, and empties each segment that is dropped before it runs.
pub fn prepare(program: &mut Program) -> Initial {
    let module = &mut program.module;
    let mut initial = Initial {
        function: module.funcs.next_key(),
        tables: SecondaryMap::new(),
        chunks: BTreeMap::new(),
        items: vec![],
    };
    let mut body = Body(Function::default());
    body.0.add_block(&[]);

    for (id, elem) in module.elems.iter() {
        for (position, item) in
            elem.items.iter().enumerate().filter(|(_, item)| matches!(item, Init::Computed(_)))
        {
            let global =
                Global { ty: elem.ty, mutable: true, source: GlobalSource::Init(item.clone()), name: None };
            initial.items.push((module.globals.push(global), id, position));
        }
    }
    for (id, global) in module.globals.iter() {
        if let GlobalSource::Init(init @ Init::Computed(_)) = &global.source {
            let value = body.evaluate(module, init);
            body.append(Op::GlobalSet(id), &[value]);
        }
    }

    let mut in_order = true;
    for (id, table) in module.tables.iter() {
        match &table.init {
            None => {}
            Some(Init::Func(func)) => initial.tables[id] = vec![Some(*func); table.limits.min as usize],
            Some(init) => {
                let constant = |number| Const::new(table.limits.index, number);
                let [start, len] = [0, table.limits.min.into()].map(|it| body.0.add_const(constant(it)));
                let value = body.evaluate(module, init);
                body.append(Op::TableFill(id), &[start, value, len]);
                in_order = false;
            }
        }
    }
    for id in module.elems.keys() {
        if let SegmentMode::Active { target, offset } = &module.elems[id].mode {
            let items = &module.elems[id].items;
            in_order =
                in_order && initial.set_elements(*target, &module.tables[*target], offset, items).is_some();
            if !in_order {
                body.initialize(module, Op::TableInit(*target, id), offset, items.len(), Op::ElemDrop(id));
                continue;
            }
        }
        if !matches!(module.elems[id].mode, SegmentMode::Passive) {
            module.elems[id].items = vec![];
        }
    }
    for id in module.datas.keys() {
        let DataSegment { mode: SegmentMode::Active { target, offset }, bytes, .. } = &module.datas[id]
        else {
            continue;
        };
        in_order = in_order && initial.set_bytes(*target, &module.memories[*target], offset, bytes).is_some();
        if in_order {
            module.datas[id].bytes = vec![];
        } else {
            body.initialize(module, Op::MemoryInit(*target, id), offset, bytes.len(), Op::DataDrop(id));
        }
    }

    if let Some(start) = module.start {
        body.append(Op::Call(start), &[]);
    }
    body.0.set_exit(Block::ENTRY, Exit::Return, &[], &[]);
    let ty = module.intern(Signature::default());
    let origin = module.funcs.len() as u32;
    module.funcs.push(FuncDecl { ty, import: None, name: Some("instantiate".into()), origin, clone: 0 });
    program.bodies.push(Some(body.0));
    initial
}

/// The offset of a segment of `len` units, if it is known and leaves the segment within `limit`.
fn known_offset(offset: &Init, len: usize, limit: u64) -> Option<usize> {
    let Init::Const(offset) = offset else { return None };
    (offset.unsigned().checked_add(len as u64)? <= limit).then_some(offset.unsigned() as usize)
}

impl Initial {
    fn set_elements(&mut self, id: TableId, table: &Table, offset: &Init, items: &[Init]) -> Option<()> {
        let start = known_offset(offset, items.len(), table.limits.min).filter(|_| table.import.is_none())?;
        let known = items.iter().map(|item| match *item {
            Init::Const(_) => Some(None),
            Init::Func(func) => Some(Some(func)),
            Init::Computed(_) => None,
        });
        let (known, elements) = (known.collect::<Option<Vec<_>>>()?, &mut self.tables[id]);
        elements.resize(elements.len().max(start + known.len()), None);
        elements[start..][..known.len()].copy_from_slice(&known);
        Some(())
    }

    fn set_bytes(&mut self, id: MemoryId, memory: &Memory, offset: &Init, mut bytes: &[u8]) -> Option<()> {
        let mut at =
            known_offset(offset, bytes.len(), memory.initial_bytes()).filter(|_| memory.import.is_none())?;
        while !bytes.is_empty() {
            let (part, rest) = bytes.split_at(bytes.len().min(CHUNK - at % CHUNK));
            let chunk = self.chunks.entry((id, at / CHUNK)).or_insert_with(|| Box::new([0; CHUNK]));
            chunk[at % CHUNK..][..part.len()].copy_from_slice(part);
            (at, bytes) = (at + part.len(), rest);
        }
        Some(())
    }

    /// The parts of a memory that are not zero.
    pub fn contents(&self, memory: MemoryId) -> Vec<Extent> {
        let mut extents: Vec<Extent> = vec![];
        let chunks = self.chunks.range((memory, 0)..(MemoryId::new(memory.index() + 1), 0));
        for (&(_, number), chunk) in chunks.filter(|(_, chunk)| ***chunk != [0; CHUNK]) {
            let offset = (number * CHUNK) as u64;
            match extents.last_mut() {
                Some(last) if last.offset + last.bytes.len() as u64 == offset => last.bytes.extend(**chunk),
                _ => extents.push(Extent { offset, bytes: chunk.to_vec() }),
            }
        }
        extents
    }
}

/// The instantiating function, which is one block.
struct Body(Function);

impl Body {
    fn append(&mut self, op: Op, args: &[Value]) {
        self.0.append(Block::ENTRY, op, args, None);
    }

    fn evaluate(&mut self, module: &Module, init: &Init) -> Value {
        let steps = match init {
            Init::Const(constant) => return self.0.add_const(*constant),
            Init::Func(func) => {
                return self.0.append(Block::ENTRY, Op::RefFunc(*func), &[], Some(Type::FuncRef));
            }
            Init::Computed(steps) => steps,
        };
        let mut stack = vec![];
        for &step in steps {
            let value = match step {
                InitStep::Const(constant) => self.0.add_const(constant),
                InitStep::Global(id) => {
                    self.0.append(Block::ENTRY, Op::GlobalGet(id), &[], Some(module.globals[id].ty))
                }
                InitStep::Binary(prim) => {
                    let args = stack.split_off(stack.len() - 2);
                    self.0.append(Block::ENTRY, Op::Prim(prim), &args, Some(prim.result().ty()))
                }
            };
            stack.push(value);
        }
        stack[0]
    }

    /// Copies a whole segment to `offset`, and drops it.
    fn initialize(&mut self, module: &Module, copy: Op, offset: &Init, len: usize, drop: Op) {
        let [start, len] = [0, len as i64].map(|number| self.0.add_const(Const::int(Type::I32, number)));
        let offset = self.evaluate(module, offset);
        self.append(copy, &[offset, start, len]);
        self.append(drop, &[]);
    }
}
