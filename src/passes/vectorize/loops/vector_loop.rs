//! Writing the vector loop, and the way back from it.
//!
//! Where a trip's elements need several vectors, as with a period of 3, each is a *part*.

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use super::addresses::Addresses;
use super::body::{Body, Variable};
use super::plan::{Plan, StoreGroup};
use super::reduction::Reduction;
use super::streams::{Member, StreamId, Streams};
use super::strided::{self, Loader};
use crate::ir::{Access, Block, Edge, Exit, Family, Function, List, Prim, Type, Value};
use crate::passes::vectorize::graph::{Kind, NodeId};
use crate::passes::vectorize::vectors::Vectors;
use crate::passes::vectorize::widen::Widener;
use crate::passes::vectorize::{Obstacle, cost};

/// How a loop's elements are laid over vectors.
#[derive(Clone, Copy)]
pub struct Layout {
    pub integer_bits: u32,
    pub lanes: u32,
    /// How many of the loop's trips one trip of the vector loop stands for. It is a power of two.
    pub trips: u32,
    pub parts: u32,
}

impl Layout {
    /// The fewest trips that fill whole vectors of `vector_bits`, unless those would have only one lane.
    pub fn new(plan: &Plan, integer_bits: u32, vector_bits: u32) -> Option<Layout> {
        let lanes = vector_bits / plan.graph.widest_lane(integer_bits);
        if lanes < 2 {
            return None;
        }
        let period = plan.period as u32;
        let trips = (lanes >> period.trailing_zeros()).max(1);
        Some(Layout { integer_bits, lanes, trips, parts: trips * period / lanes })
    }

    pub fn elements(self) -> u32 {
        self.lanes * self.parts
    }
}

/// What the guard has computed.
pub struct Guarded {
    /// The block in which it ends.
    pub block: Block,
    /// How many of the loop's trips the vector loop stands for in all, as an `i64`.
    pub trips: Value,
    pub bases: PrimaryMap<StreamId, Value>,
    pub first_values: FxHashMap<Value, Value>,
}

impl Guarded {
    fn first_value(&self, value: Value) -> Value {
        self.first_values.get(&value).copied().unwrap_or(value)
    }
}

pub struct VectorLoop {
    /// The cost of one of its trips.
    pub cost: u32,
    /// Its one block, whose branch goes round again if its condition holds.
    pub block: Block,
    /// The block after it, which still needs its exit.
    pub after: Block,
    /// What values of the loop are on the last of the trips that it stands for. It has those that are invariant
    /// or affine, and what each variable is to be next.
    pub last_values: FxHashMap<Value, Value>,
}

/// A parameter of the vector loop.
struct Carried {
    param: Value,
    first: Value,
    next: Value,
}

struct Writer<'a> {
    body: &'a Body,
    streams: &'a Streams,
    plan: &'a Plan,
    layout: Layout,
    guarded: &'a Guarded,
    widener: Widener<'a>,
    addresses: Addresses<'a>,
    /// The reductions come first, in the order of the plan's.
    carried: Vec<Carried>,
}

pub fn write(
    function: &mut Function,
    body: &Body,
    streams: &Streams,
    plan: &Plan,
    layout: Layout,
    guarded: &Guarded,
) -> Result<VectorLoop, Obstacle> {
    let block = function.add_block(&[Type::I32]);
    let addresses = Addresses::new(streams, &guarded.bases, function.params(block)[0]);
    let vectors = Vectors { function, block, setup: guarded.block, lanes: layout.lanes };
    let widener = Widener::new(vectors, &plan.graph, layout.integer_bits);
    let mut writer = Writer { body, streams, plan, layout, guarded, widener, addresses, carried: vec![] };

    writer.start_reductions();
    let mut needed = writer.compute_and_store()?;
    needed.extend(writer.carried.iter().map(|carried| carried.next));
    let function = writer.function();
    let cost = cost::of_needed(function, &function.blocks[block].insts, needed) + LOOP_COST;

    let after = writer.close();
    writer.widener.vectors.block = after;
    Ok(VectorLoop { cost, block, after, last_values: writer.last_values()? })
}

/// The cost of advancing the index, and of the branch.
const LOOP_COST: u32 = 2;

impl<'a> Writer<'a> {
    fn function(&mut self) -> &mut Function {
        self.widener.vectors.function
    }

    fn reduction(&self, position: usize) -> &'a Reduction {
        let Variable::Reduction(reduction) = &self.body.variables[position] else {
            unreachable!("the plan has roots only for reductions")
        };
        reduction
    }

    /// Adds a parameter that starts as `first`, and stays so until its `next` is set.
    fn carry(&mut self, first: Value) -> Value {
        let ty = self.function().ty(first);
        let param = self.function().add_param(ty);
        self.carried.push(Carried { param, first, next: param });
        param
    }

    fn start_reductions(&mut self) {
        for root in &self.plan.reductions {
            let bits = self.widener.bits(root.nodes[0]);
            let first = if self.reduction(root.position).is_idempotent() {
                let scalar = self.guarded.first_value(self.body.params[root.position]);
                self.widener.vectors.gather(bits, &vec![scalar; self.layout.lanes as usize])
            } else {
                self.widener.vectors.repeated(bits, 0)
            };
            self.carry(first);
        }
    }

    /// Writes one trip, with all its loads before its stores, and returns the stores.
    fn compute_and_store(&mut self) -> Result<Vec<Value>, Obstacle> {
        let mut contiguous = vec![];
        for part in 0..self.layout.parts {
            self.compute(part)?;
            for group in &self.plan.stores {
                let StoreGroup::Contiguous(root) = group else { continue };
                let first = root.members[0];
                let (op, vector) = self.widener.store(root.node, Access { offset: 0, ..first.access })?;
                contiguous.push((op, [self.address(first, part), vector]));
            }
        }
        let mut stores = vec![];
        for (op, args) in contiguous {
            stores.push(self.widener.vectors.function.append(self.widener.vectors.block, op, &args, None));
        }
        // A plan with strided accesses has only one part.
        for group in &self.plan.stores {
            let StoreGroup::Strided(roots) = group else { continue };
            stores.extend(strided::store(&mut self.widener, &self.addresses, roots)?);
        }
        Ok(stores)
    }

    /// Writes every node for the elements of `part`, and lets the reductions collect theirs.
    fn compute(&mut self, part: u32) -> Result<(), Obstacle> {
        let mut strided = Loader::default();
        for (id, node) in self.plan.graph.nodes.iter() {
            match node.kind {
                Kind::Load(access) => {
                    let members = self.streams.members(&node.pack);
                    if self.streams.are_contiguous(&members) {
                        let address = self.address(members[0], part);
                        self.widener.load(id, Access { offset: 0, ..access }, address)?;
                    } else {
                        strided.load(&mut self.widener, &self.addresses, id, &members)?;
                    }
                }
                Kind::Scalars => {
                    let scalars = self.first_lanes(id, part, 0);
                    self.widener.define_scalars(id, &scalars);
                }
                Kind::Counters { stride } => self.count(id, part, stride)?,
                Kind::Operation { op, ref operands } => self.widener.operation(id, op, operands)?,
            }
        }
        for (number, root) in self.plan.reductions.iter().enumerate() {
            for &node in &root.nodes {
                let args = [self.carried[number].next, self.widener.value(node)?];
                let prim = self.reduction(root.position).prim;
                self.carried[number].next = self.widener.vectors.apply(prim, &args)?;
            }
        }
        Ok(())
    }

    /// The scalars in the lanes of `part` on the vector loop's first trip, for a node that grows by `stride`.
    fn first_lanes(&mut self, node: NodeId, part: u32, stride: i64) -> Vec<Value> {
        let (pack, setup) = (&self.plan.graph.nodes[node].pack, self.guarded.block);
        let mut scalars = vec![];
        for lane in 0..self.layout.lanes {
            let element = (part * self.layout.lanes + lane) as usize;
            let mut scalar = self.guarded.first_value(pack[element % pack.len()]);
            let growth = stride.wrapping_mul((element / pack.len()) as i64);
            if growth != 0 {
                scalar = self.function().append_with_constant(setup, Family::Add, scalar, growth);
            }
            scalars.push(scalar);
        }
        scalars
    }

    /// A pack of counters becomes a parameter of the vector loop.
    fn count(&mut self, node: NodeId, part: u32, stride: i64) -> Result<(), Obstacle> {
        let (bits, shape) = (self.widener.bits(node), self.widener.shape(node));
        let scalars = self.first_lanes(node, part, stride);
        let first = self.widener.vectors.gather(bits, &scalars);
        let step = self.widener.vectors.repeated(bits, stride.wrapping_mul(self.layout.trips.into()));
        let param = self.carry(first);
        let next = self.widener.vectors.operate(Family::Add, shape, &[param, step])?;
        self.carried.last_mut().expect("it has just been added").next = next;
        self.widener.define(node, param);
        Ok(())
    }

    /// The address of the first element of `part`, in the contiguous pack that starts with `member`.
    fn address(&mut self, member: Member, part: u32) -> Value {
        let distance = member.distance + i64::from(part * self.layout.lanes) * member.bytes();
        self.addresses.at(&mut self.widener.vectors, member.stream, distance)
    }

    /// Enters the vector loop from the guard, and ends it with its test. Returns the block after it.
    fn close(&mut self) -> Block {
        let (block, setup) = (self.widener.vectors.block, self.guarded.block);
        let Addresses { index, unit, .. } = self.addresses;
        let step = i64::from(self.layout.trips) * unit;
        let function = &mut *self.widener.vectors.function;
        let trips = function.append_prim(setup, Prim::I32WrapI64, &[self.guarded.trips]);
        let end = function.append_with_constant(setup, Family::Mul, trips, unit);
        let mut firsts = vec![function.add_int(Type::I32, 0)];
        let mut nexts = vec![function.append_with_constant(block, Family::Add, index, step)];
        firsts.extend(self.carried.iter().map(|carried| carried.first));
        nexts.extend(self.carried.iter().map(|carried| carried.next));
        let params = self.carried.iter().map(|carried| carried.param);
        function.blocks[block].params = function.extended_list(function.blocks[block].params, params);
        function.jump(setup, block, &firsts);

        let goes_on = function.append_binary(block, Family::Ne, nexts[0], end);
        let (again, after) = (function.add_edge(block, &nexts), function.add_block(&[]));
        function.set_exit(block, Exit::Branch, &[goes_on], &[again, Edge::new(after, List::default())]);
        after
    }

    fn last_values(&mut self) -> Result<FxHashMap<Value, Value>, Obstacle> {
        let Writer { body, guarded, .. } = *self;
        let after = self.widener.vectors.block;
        let function = &mut *self.widener.vectors.function;
        let mut values = FxHashMap::default();
        let wide_steps = function.append_with_constant(after, Family::Add, guarded.trips, -1);
        let steps = function.append_prim(after, Prim::I32WrapI64, &[wide_steps]);
        for &value in body.params.iter().chain(&body.insts) {
            let Some(stride) = body.stride(value) else { continue };
            let mut last = guarded.first_value(value);
            if stride != 0 {
                let steps = if function.ty(value) == Type::I32 { steps } else { wide_steps };
                let growth = function.append_with_constant(after, Family::Mul, steps, stride);
                last = function.append_binary(after, Family::Add, last, growth);
            }
            values.insert(value, last);
        }
        for variable in &body.variables {
            // No store has touched this stream, so the load can be made again.
            if let Variable::PreviousLoad(load) = *variable {
                let address = values[&function.args(load)[0]];
                values.insert(
                    load,
                    function.append(after, function.op(load), &[address], function.result_type(load)),
                );
            }
        }
        for (number, root) in self.plan.reductions.iter().enumerate() {
            let total = self.total(root.position, self.carried[number].next)?;
            values.insert(body.latch.args(self.function())[root.position], total);
        }
        Ok(values)
    }

    /// What the reduction at `position` comes to, given what its lanes have collected.
    fn total(&mut self, position: usize, collected: Value) -> Result<Value, Obstacle> {
        let (reduction, first) =
            (self.reduction(position), self.guarded.first_value(self.body.params[position]));
        let vectors = &mut self.widener.vectors;
        let ty = vectors.function.ty(first);
        let folded = vectors.fold(reduction.prim, collected, ty)?;
        if reduction.is_idempotent() {
            Ok(folded)
        } else if ty == Type::V128 {
            vectors.apply(reduction.prim, &[first, folded])
        } else {
            Ok(vectors.function.append_binary(vectors.block, reduction.prim.family(), first, folded))
        }
    }
}
