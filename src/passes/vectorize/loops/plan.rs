//! Packing a loop's stores and reductions into a graph.
//!
//! A compiler may have unrolled the loop, so that each trip handles several adjacent elements. That number is
//! the *period*. A pack holds one trip's values, and the vector loop repeats it for as many trips as fill its
//! lanes. With a period of 2, four lanes hold `[x0, x1]` of one trip and `[x0, x1]` of the next.
//!
//! Memory is *contiguous* for a pack if its lanes lie there side by side, in order. Otherwise they are *strided*,
//! and have to be shuffled. With a period of 1, any loop whose accesses are near each other can be packed so.

use super::body::{Body, Variable};
use super::streams::{Member, Role, Stream, Streams, TOO_SCATTERED};
use crate::analysis::Ranges;
use crate::ir::{Function, Type, Value};
use crate::passes::vectorize::Obstacle;
use crate::passes::vectorize::graph::{Builder, Graph, Kind, NodeId, Pack, Scope};

const MAX_PERIOD: usize = 16;
/// How often compilers unroll a loop.
const USUAL_PERIODS: [usize; 3] = [4, 2, 1];

const UNEVEN: Obstacle = Obstacle("it treats neighboring elements differently");

/// The stores of a pack, one for each of its values.
pub struct StoreRoot {
    pub members: Vec<Member>,
    pub node: NodeId,
}

/// The stores that a trip makes within one stride, such as those to the channels of a pixel.
pub enum StoreGroup {
    Contiguous(StoreRoot),
    Strided(Vec<StoreRoot>),
}

impl StoreGroup {
    fn roots(&self) -> &[StoreRoot] {
        match self {
            StoreGroup::Contiguous(root) => std::slice::from_ref(root),
            StoreGroup::Strided(roots) => roots,
        }
    }
}

/// The packs that the variable at `position` collects.
pub struct ReductionRoot {
    pub position: usize,
    pub nodes: Vec<NodeId>,
}

pub struct Plan {
    pub period: usize,
    pub graph: Graph,
    pub stores: Vec<StoreGroup>,
    pub reductions: Vec<ReductionRoot>,
}

impl Plan {
    /// Takes the longest period that works, since that needs the fewest shuffles.
    pub fn new(
        function: &Function,
        ranges: &Ranges,
        body: &Body,
        streams: &Streams,
    ) -> Result<Plan, Obstacle> {
        let longest = elements_per_stride(streams)?;
        let mut plan = Err(TOO_SCATTERED);
        if (1..=MAX_PERIOD).contains(&longest) {
            plan = Plan::with_period(function, ranges, body, streams, longest);
        }
        for period in USUAL_PERIODS {
            if plan.is_err() && period < longest {
                plan = Plan::with_period(function, ranges, body, streams, period);
            }
        }
        plan
    }

    fn with_period(
        function: &Function,
        ranges: &Ranges,
        body: &Body,
        streams: &Streams,
        period: usize,
    ) -> Result<Plan, Obstacle> {
        let scope = LoopScope { body, streams };
        let mut builder = Builder::new(function, ranges, &scope);
        let mut stores = vec![];
        for group in streams.all.values().flat_map(stores_by_stride) {
            let mut roots = vec![];
            for members in transposed(&group, period)? {
                if !members.iter().all(|member| member.is_like(members[0])) {
                    return Err(UNEVEN);
                }
                let pack = members.iter().map(|store| function.accessed_value(store.value)).collect();
                roots.push(StoreRoot { members, node: builder.add_root(pack)? });
            }
            if roots.len() == 1 && streams.are_contiguous(&group) {
                stores.push(StoreGroup::Contiguous(roots.remove(0)));
            } else {
                stores.push(StoreGroup::Strided(roots));
            }
        }
        let mut reductions = vec![];
        for (position, variable) in body.variables.iter().enumerate() {
            let Variable::Reduction(reduction) = variable else { continue };
            let mut nodes = vec![];
            for operands in transposed(&reduction.operands, period)? {
                nodes.push(builder.add_root(Pack::from_vec(operands))?);
            }
            reductions.push(ReductionRoot { position, nodes });
        }
        if stores.is_empty() && reductions.is_empty() {
            return Err(Obstacle("it neither stores nor accumulates"));
        }
        let plan = Plan { period, graph: builder.finish(), stores, reductions };
        if !plan.strided_accesses(streams).is_empty() && !plan.has_whole_trips_in_each_half() {
            return Err(TOO_SCATTERED);
        }
        Ok(plan)
    }

    /// The first member of each pack that is strided.
    pub fn strided_accesses(&self, streams: &Streams) -> Vec<Member> {
        let mut found = vec![];
        for node in self.graph.nodes.values().filter(|node| matches!(node.kind, Kind::Load(_))) {
            let members = streams.members(&node.pack);
            if !streams.are_contiguous(&members) {
                found.push(members[0]);
            }
        }
        for group in &self.stores {
            if let StoreGroup::Strided(roots) = group {
                found.extend(roots.iter().map(|root| root.members[0]));
            }
        }
        found
    }

    /// AVX2 shuffles both halves of a vector alike, so they must hold the same elements of different trips.
    fn has_whole_trips_in_each_half(&self) -> bool {
        let lanes_in_half = 128 / self.graph.widest_lane(32) as usize;
        lanes_in_half > 1 && lanes_in_half.is_multiple_of(self.period)
    }

    /// The fewest bits that the lane of an `i32` can have.
    pub fn min_integer_bits(&self) -> u32 {
        let is_i32 = |node: NodeId| self.graph.nodes[node].ty == Type::I32;
        if self.reductions.iter().any(|root| is_i32(root.nodes[0])) {
            return 32;
        }
        let mut bits = self.graph.widest_integer_load();
        for root in self.stores.iter().flat_map(StoreGroup::roots).filter(|root| is_i32(root.node)) {
            bits = bits.max(u32::from(root.members[0].access.bytes) * 8);
        }
        bits
    }
}

/// How many elements each trip passes over, to judge by a store or else by a load.
fn elements_per_stride(streams: &Streams) -> Result<usize, Obstacle> {
    let members =
        || streams.all.values().filter(|stream| stream.stride != 0).flat_map(|stream| &stream.members);
    let member = members().find(|member| member.role == Role::Store).or(members().next());
    let member = member.ok_or(Obstacle("it walks through no array"))?;
    Ok((streams.all[member.stream].stride.abs() / member.bytes()) as usize)
}

/// The stores of `stream`, in groups that each lie within one stride. Each is in the order of the stream's travel.
fn stores_by_stride(stream: &Stream) -> Vec<Vec<Member>> {
    let mut stores = stream.members.clone();
    stores.retain(|member| member.role == Role::Store);
    stores.sort_by_key(|member| member.distance);
    let mut groups: Vec<Vec<Member>> = vec![];
    for store in stores {
        match groups.last_mut() {
            Some(group) if store.distance + store.bytes() <= group[0].distance + stream.stride.abs() => {
                group.push(store);
            }
            _ => groups.push(vec![store]),
        }
    }
    if stream.stride < 0 {
        for group in &mut groups {
            group.reverse();
        }
    }
    groups
}

/// Divides `items` among the unrolled copies, in order, and collects those that have the same place in each.
fn transposed<T: Copy>(items: &[T], period: usize) -> Result<Vec<Vec<T>>, Obstacle> {
    if items.is_empty() || !items.len().is_multiple_of(period) {
        return Err(UNEVEN);
    }
    let per_copy = items.len() / period;
    Ok((0..per_copy).map(|place| items[place..].iter().copied().step_by(per_copy).collect()).collect())
}

struct LoopScope<'a> {
    body: &'a Body,
    streams: &'a Streams,
}

impl Scope for LoopScope<'_> {
    fn leaf(&self, pack: &[Value]) -> Result<Option<Kind>, Obstacle> {
        if let Some(stride) = self.body.stride(pack[0])
            && pack.iter().all(|&value| self.body.stride(value) == Some(stride))
        {
            return Ok(Some(if stride == 0 { Kind::Scalars } else { Kind::Counters { stride } }));
        }
        let loads = self.streams.members(pack);
        if !loads.is_empty() {
            if loads.len() != pack.len() || !loads.iter().all(|load| load.is_like(loads[0])) {
                return Err(UNEVEN);
            }
            return Ok(Some(Kind::Load(loads[0].access)));
        }
        if pack.iter().any(|value| self.body.params.contains(value)) {
            return Err(Obstacle("each trip depends on the one before"));
        }
        if !pack.iter().all(|&value| self.body.defines(value)) {
            return Err(UNEVEN);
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
