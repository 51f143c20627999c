//! What is counted in each function of a module, in the order of its operators.
//!
//! This is part of the file format, which `docs/profiles.md` gives, so it reads the module's bytes and not the IR.
//! Linear.

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use wasmparser::{FunctionBody, Operator, Parser, Payload};

use crate::analysis::initial_tables;
use crate::ir::{Block, Entity, FuncId, Function, Module, Op, Position, TableId, Value};
use crate::runtime::profile::{Header, hash};

/// An opcode that starts with this byte or a later one has a second.
const FIRST_PREFIX: u8 = 0xfb;

/// The table whose indices can be followed from one build of a module to the next.
pub fn main_table() -> TableId {
    TableId::from_u32(0)
}

pub struct Outline {
    /// The hash of the functions' bodies.
    pub digest: u64,
    /// Those that the module defines.
    pub functions: Vec<FunctionOutline>,
    pub imported_count: usize,
}

pub struct FunctionOutline {
    pub header: Header,
    /// The number of the first edge of each operator that branches. Its edges are in the decoder's order.
    first_edges: FxHashMap<Position, usize>,
    /// The number of the sample of each operator whose last operand is watched.
    samples: FxHashMap<Position, usize>,
}

impl Outline {
    /// `bytes` have been decoded as `module`, and so are valid.
    pub fn of(bytes: &[u8], module: &Module) -> Result<Outline> {
        let mut bodies = vec![];
        for payload in Parser::new(0).parse_all(bytes) {
            if let Payload::CodeSectionEntry(body) = payload? {
                bodies.push(body);
            }
        }
        let hashes: Vec<_> = bodies.par_iter().map(|body| hash(body.as_bytes()).to_le_bytes()).collect();
        let mut functions: Vec<_> =
            bodies.par_iter().map(|body| FunctionOutline::of(bytes, body)).collect::<Result<_>>()?;

        let imported_count =
            module.imports.iter().filter(|import| matches!(import.entity, Entity::Func(_))).count();
        for (function, declared) in functions.iter_mut().zip(module.funcs.values().skip(imported_count)) {
            if let Some(name) = &declared.name {
                function.header.name = hash(name.as_bytes());
            }
        }
        let tables = initial_tables(module, |table| table == main_table());
        if let Some(Some(table)) = tables.get(main_table()) {
            for (index, func) in table.functions() {
                if let Some(number) = (func.as_u32() as usize).checked_sub(imported_count)
                    && functions[number].header.slot == 0
                {
                    functions[number].header.slot = u64::from(index) + 1;
                }
            }
        }
        Ok(Outline { digest: hash(hashes.as_flattened()), functions, imported_count })
    }

    /// The position of `func` among `functions`.
    pub fn number_of(&self, func: FuncId) -> usize {
        func.as_u32() as usize - self.imported_count
    }
}

impl FunctionOutline {
    fn of(bytes: &[u8], body: &FunctionBody) -> Result<FunctionOutline> {
        let (mut first_edges, mut samples) = (FxHashMap::default(), FxHashMap::default());
        let mut edges = 0;
        let mut shape = vec![];
        let mut follows_constant = false;
        let mut reader = body.get_operators_reader()?;
        while !reader.eof() {
            let (operator, offset) = reader.read_with_offset()?;
            let code = &bytes[offset as usize..];
            shape.extend_from_slice(if code[0] >= FIRST_PREFIX { &code[..2] } else { &code[..1] });
            let labels = labels(&operator)?;
            for label in &labels {
                shape.extend(label.to_le_bytes());
            }

            let edge_count = edge_count(&operator, &labels);
            if edge_count > 0 {
                first_edges.insert(Position::at_offset(offset), edges);
                edges += edge_count;
            }
            if is_watched(&operator) && !follows_constant {
                samples.insert(Position::at_offset(offset), samples.len());
            }
            follows_constant = matches!(operator, Operator::I32Const { .. } | Operator::I64Const { .. });
        }
        let header = Header {
            shape: hash(&shape),
            name: 0,
            slot: 0,
            edges: edges as u64,
            samples: samples.len() as u64,
        };
        Ok(FunctionOutline { header, first_edges, samples })
    }

    /// Each block of the freshly decoded `function` whose edges are counted, with the number of its first edge.
    pub fn branches(&self, function: &Function) -> Vec<(Block, usize)> {
        let mut branches = vec![];
        for (block, data) in function.blocks.iter() {
            if data.edges.len() > 1
                && let Some(&first) = self.first_edges.get(&data.exit_position)
            {
                branches.push((block, first));
            }
        }
        branches
    }

    /// The number of the sample for `inst` of the freshly decoded `function`, if its last operand is watched.
    pub fn sample_of(&self, function: &Function, inst: Value) -> Option<usize> {
        // The suffix of a call, and its results, have its position too.
        let is_operator = matches!(
            function.op(inst),
            Op::CallIndirect(..) | Op::MemoryCopy { .. } | Op::MemoryFill(_) | Op::Prim(_)
        );
        if is_operator { self.samples.get(&function.position(inst)).copied() } else { None }
    }
}

fn labels(operator: &Operator) -> Result<Vec<u32>> {
    Ok(match operator {
        Operator::Br { relative_depth } | Operator::BrIf { relative_depth } => vec![*relative_depth],
        Operator::BrTable { targets } => {
            targets.targets().chain([Ok(targets.default())]).collect::<Result<_, _>>()?
        }
        _ => vec![],
    })
}

fn edge_count(operator: &Operator, labels: &[u32]) -> usize {
    use Operator::*;
    match operator {
        If { .. } | BrIf { .. } | BrOnNull { .. } | BrOnNonNull { .. } => 2,
        BrOnCast { .. } | BrOnCastFail { .. } => 2,
        BrTable { .. } => FxHashSet::from_iter(labels).len(),
        _ => 0,
    }
}

/// Whether `operator` would be faster if its last operand were a constant.
fn is_watched(operator: &Operator) -> bool {
    use Operator::*;
    let divides =
        matches!(operator, I32DivS | I32DivU | I32RemS | I32RemU | I64DivS | I64DivU | I64RemS | I64RemU);
    divides
        || matches!(
            operator,
            CallIndirect { .. } | ReturnCallIndirect { .. } | MemoryCopy { .. } | MemoryFill { .. }
        )
}
