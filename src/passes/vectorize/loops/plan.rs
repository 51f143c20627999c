//! Packing a loop's stores and reductions into a graph.
//!
//! A compiler may have unrolled the loop, so that each trip handles several adjacent elements. That number is
//! the *period*. A pack holds one trip's values, and the vector loop repeats it for as many trips as fill its
//! lanes. With a period of 2, four lanes hold `[x0, x1]` of one trip and `[x0, x1]` of the next.

use super::body::{Body, Variable};
use super::streams::{Member, NOT_ADJACENT, Role, Streams};
use crate::analysis::Ranges;
use crate::ir::{Function, Type, Value};
use crate::passes::vectorize::Obstacle;
use crate::passes::vectorize::graph::{Builder, Graph, Kind, NodeId, Pack, Scope};

const MAX_PERIOD: usize = 16;

/// Stores to adjacent addresses, which cover one stride.
pub struct StoreRoot {
    pub first: Member,
    pub node: NodeId,
}

/// The packs that the variable at `position` collects.
pub struct ReductionRoot {
    pub position: usize,
    pub nodes: Vec<NodeId>,
}

pub struct Plan {
    pub period: usize,
    pub graph: Graph,
    pub stores: Vec<StoreRoot>,
    pub reductions: Vec<ReductionRoot>,
}

impl Plan {
    pub fn new(
        function: &Function,
        ranges: &Ranges,
        body: &Body,
        streams: &Streams,
    ) -> Result<Plan, Obstacle> {
        let period = period(streams)?;
        let scope = LoopScope { body, streams };
        let mut builder = Builder::new(function, ranges, &scope);
        let mut stores = vec![];
        for stream in streams.all.values() {
            let mut members = stream.members.clone();
            members.retain(|member| member.role == Role::Store);
            members.sort_by_key(|member| member.distance);
            for run in members.chunks(period) {
                if !scope.covers_a_stride(run) || run.len() != period {
                    return Err(NOT_ADJACENT);
                }
                let pack = run.iter().map(|store| function.accessed_value(store.value)).collect();
                stores.push(StoreRoot { first: run[0], node: builder.add_root(pack)? });
            }
        }
        let mut reductions = vec![];
        for (position, variable) in body.variables.iter().enumerate() {
            let Variable::Reduction(reduction) = variable else { continue };
            let mut nodes = vec![];
            for pack in transposed(&reduction.operands, period)? {
                nodes.push(builder.add_root(pack)?);
            }
            reductions.push(ReductionRoot { position, nodes });
        }
        if stores.is_empty() && reductions.is_empty() {
            return Err(Obstacle("it neither stores nor accumulates"));
        }
        Ok(Plan { period, graph: builder.finish(), stores, reductions })
    }

    /// The fewest bits that the lane of an `i32` can have.
    pub fn min_integer_bits(&self) -> u32 {
        let is_i32 = |node: NodeId| self.graph.nodes[node].ty == Type::I32;
        if self.reductions.iter().any(|root| is_i32(root.nodes[0])) {
            return 32;
        }
        let mut bits = self.graph.widest_integer_load();
        for store in self.stores.iter().filter(|store| is_i32(store.node)) {
            bits = bits.max(u32::from(store.first.access.bytes) * 8);
        }
        bits
    }
}

/// How many elements each trip handles, to judge by a store or else by a load.
fn period(streams: &Streams) -> Result<usize, Obstacle> {
    let members =
        || streams.all.values().filter(|stream| stream.stride > 0).flat_map(|stream| &stream.members);
    let member =
        members().find(|member| member.role == Role::Store).or(members().next()).ok_or(NOT_ADJACENT)?;
    let period = (streams.all[member.stream].stride / member.bytes()) as usize;
    if (1..=MAX_PERIOD).contains(&period) { Ok(period) } else { Err(NOT_ADJACENT) }
}

/// Divides `operands` among the unrolled copies, in order, and packs those that have the same place in each.
fn transposed(operands: &[Value], period: usize) -> Result<Vec<Pack>, Obstacle> {
    if operands.is_empty() || !operands.len().is_multiple_of(period) {
        return Err(Obstacle("it treats neighboring elements differently"));
    }
    let per_copy = operands.len() / period;
    Ok((0..per_copy).map(|place| operands[place..].iter().copied().step_by(per_copy).collect()).collect())
}

struct LoopScope<'a> {
    body: &'a Body,
    streams: &'a Streams,
}

impl LoopScope<'_> {
    /// Whether `members` are alike and adjacent, and the next trip goes on where they end.
    fn covers_a_stride(&self, members: &[Member]) -> bool {
        let first = members[0];
        let mut end = first.distance;
        for member in members {
            let is_alike =
                member.access.bytes == first.access.bytes && member.access.signed == first.access.signed;
            if member.stream != first.stream || member.distance != end || !is_alike {
                return false;
            }
            end += member.bytes();
        }
        end - first.distance == self.streams.all[first.stream].stride
    }
}

impl Scope for LoopScope<'_> {
    fn leaf(&self, pack: &[Value]) -> Result<Option<Kind>, Obstacle> {
        if let Some(stride) = self.body.stride(pack[0])
            && pack.iter().all(|&value| self.body.stride(value) == Some(stride))
        {
            return Ok(Some(if stride == 0 { Kind::Scalars } else { Kind::Counters { stride } }));
        }
        let loads: Vec<Member> = pack.iter().filter_map(|&value| self.streams.member(value)).collect();
        if !loads.is_empty() {
            if loads.len() != pack.len() || !self.covers_a_stride(&loads) {
                return Err(NOT_ADJACENT);
            }
            return Ok(Some(Kind::Load(loads[0].access)));
        }
        if pack.iter().any(|value| self.body.params.contains(value)) {
            return Err(Obstacle("each trip depends on the one before"));
        }
        if !pack.iter().all(|&value| self.body.defines(value)) {
            return Err(Obstacle("it treats neighboring elements differently"));
        }
        Ok(None)
    }

    fn fallback(&self, obstacle: Obstacle) -> Result<Kind, Obstacle> {
        Err(obstacle)
    }

    fn are_neighbors(&self, a: Value, b: Value) -> bool {
        match (self.streams.member(a), self.streams.member(b)) {
            (Some(a), Some(b)) => a.stream == b.stream,
            _ => false,
        }
    }
}
