//! Loads and stores whose lanes do not lie side by side in memory, such as those of one channel of an image, or of an
//! array that is read backward.
//!
//! The bytes that the trips of one half of a vector pass over are cut into *windows* of up to 16. Each window is
//! loaded or stored whole, and shuffles move bytes between windows and lanes. The other half does the same, some
//! trips later:
//!
//! ```text
//! memory     r0 g0 b0 r1 g1 b1 r2 g2 b2 r3 g3 b3
//! windows    [---------------------]
//!                        [---------------------]
//! lanes      g0 .. g1 .. g2 .. g3 ..
//! ```
//!
//! No window reaches past the first or the last byte that the loop itself touches, so the guard's bounds cover it. A
//! byte of a window that the loop does not store to is loaded just before, and stored again as it was. Only another
//! thread could tell.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::addresses::Addresses;
use super::plan::StoreRoot;
use super::streams::{Member, StreamId, TOO_SCATTERED};
use crate::ir::{Access, Avx, Family, Op, Shape, Type, Value, VectorType};
use crate::passes::vectorize::Obstacle;
use crate::passes::vectorize::graph::NodeId;
use crate::passes::vectorize::vectors::{V128_BYTES, Vectors};
use crate::passes::vectorize::widen::Widener;

/// The narrowest load or store of a vector.
const MIN_WINDOW: i64 = 4;

/// For each byte of a half, the vector that it comes from and its place in the same half of that. The rest are zero.
type Picks = [Option<(Value, u8)>; V128_BYTES as usize];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Window {
    stream: StreamId,
    /// How far its first byte is from the stream's base.
    start: i64,
    bytes: i64,
    /// For a `v256`, how far the window of the high half is from this one.
    to_high_half: Option<i64>,
}

/// What one half of a vector covers of a stream.
struct Half {
    stream: StreamId,
    stride: i64,
    trips: i64,
    ty: VectorType,
}

impl Half {
    /// The half for a vector of type `ty`, whose lanes repeat `members`.
    fn new(addresses: &Addresses, members: &[Member], lanes: u32, ty: VectorType) -> Half {
        let stream = members[0].stream;
        let lanes_in_half = if ty == VectorType::V256 { lanes / 2 } else { lanes };
        let trips = i64::from(lanes_in_half) / members.len() as i64;
        Half { stream, stride: addresses.streams.all[stream].stride, trips, ty }
    }

    /// For each of its lanes, how far from the base its element is.
    fn elements(&self, members: &[Member]) -> Vec<i64> {
        let mut distances = vec![];
        for trip in 0..self.trips {
            distances.extend(members.iter().map(|member| member.distance + trip * self.stride));
        }
        distances
    }

    /// The bytes that its trips pass over, if the first one touches `on_first_trip`.
    fn extent(&self, on_first_trip: Range<i64>) -> Range<i64> {
        let travel = (self.trips - 1) * self.stride;
        on_first_trip.start + travel.min(0)..on_first_trip.end + travel.max(0)
    }

    /// The window of `extent` that has the byte at `distance`. The last one is moved back, so as to end in time.
    fn window(&self, extent: &Range<i64>, distance: i64) -> Result<Window, Obstacle> {
        let bytes = i64::from(V128_BYTES).min(1 << (extent.end - extent.start).ilog2());
        if bytes < MIN_WINDOW {
            return Err(TOO_SCATTERED);
        }
        let start = (distance - (distance - extent.start) % bytes).min(extent.end - bytes);
        let to_high_half = if self.ty == VectorType::V256 { Some(self.trips * self.stride) } else { None };
        Ok(Window { stream: self.stream, start, bytes, to_high_half })
    }
}

/// Writes the strided loads of one trip of the vector loop. Packs that lie in the same windows share their loads.
#[derive(Default)]
pub struct Loader {
    loaded: FxHashMap<Window, Value>,
}

impl Loader {
    /// Defines `node`, whose pack is the loads `members`.
    pub fn load(
        &mut self,
        widener: &mut Widener,
        addresses: &Addresses,
        node: NodeId,
        members: &[Member],
    ) -> Result<(), Obstacle> {
        let (lane_bits, shape) = (widener.bits(node), widener.shape(node));
        let vectors = &mut widener.vectors;
        let half = Half::new(addresses, members, vectors.lanes, vectors.type_for(lane_bits));
        let stream = &addresses.streams.all[half.stream];
        let extent = half.extent(stream.start()..stream.end());

        // A signed element goes to the top of its lane, and is then shifted down.
        let (lane_bytes, element_bytes) = (i64::from(lane_bits / 8), members[0].bytes());
        let padding = if members[0].access.signed { lane_bytes - element_bytes } else { 0 };
        let mut picks: Picks = Default::default();
        for (lane, element) in (0..).zip(half.elements(members)) {
            for byte in 0..element_bytes {
                let window = half.window(&extent, element + byte)?;
                let source = *self.loaded.entry(window).or_insert_with(|| window.load(vectors, addresses));
                let place = element + byte - window.start;
                picks[(lane * lane_bytes + padding + byte) as usize] = Some((source, place as u8));
            }
        }
        let mut vector = assemble(vectors, &picks)?;
        if padding > 0 {
            vector = vectors.shift(Family::ShrS, shape, vector, padding as u32 * 8)?;
        }
        widener.define(node, vector);
        Ok(())
    }
}

/// Writes the stores of `roots`, which lie within one stride, and returns them.
pub fn store(
    widener: &mut Widener,
    addresses: &Addresses,
    roots: &[StoreRoot],
) -> Result<Vec<Value>, Obstacle> {
    let ty = widener.vectors.type_for(widener.bits(roots[0].node));
    let half = Half::new(addresses, &roots[0].members, widener.vectors.lanes, ty);
    // By its distance from the base, where each byte that is stored comes from.
    let mut stored: BTreeMap<i64, (Value, u8)> = BTreeMap::new();
    for root in roots {
        let (vector, lane_bytes) = (widener.value(root.node)?, i64::from(widener.bits(root.node) / 8));
        if widener.vectors.type_of(vector) != ty {
            return Err(TOO_SCATTERED);
        }
        for (lane, element) in (0..).zip(half.elements(&root.members)) {
            for byte in 0..root.members[0].bytes() {
                stored.insert(element + byte, (vector, (lane * lane_bytes + byte) as u8));
            }
        }
    }
    let distances: Vec<i64> = stored.keys().copied().collect();
    let extent = distances[0]..distances[distances.len() - 1] + 1;
    let mut windows = vec![];
    for distance in distances {
        windows.push(half.window(&extent, distance)?);
    }
    windows.dedup();

    // Every window is loaded before any is stored, since a load of bytes from two stores would have to wait.
    let vectors = &mut widener.vectors;
    let mut contents = vec![];
    for window in &windows {
        let mut picks: Picks = Default::default();
        let mut old_contents = None;
        for place in 0..window.bytes {
            picks[place as usize] = Some(match stored.get(&(window.start + place)) {
                Some(&pick) => pick,
                None => (*old_contents.get_or_insert_with(|| window.load(vectors, addresses)), place as u8),
            });
        }
        contents.push(assemble(vectors, &picks)?);
    }
    let mut stores = vec![];
    for (window, vector) in windows.into_iter().zip(contents) {
        stores.extend(window.store(vectors, addresses, vector));
    }
    Ok(stores)
}

impl Window {
    fn access(self, addresses: &Addresses) -> Access {
        let member = addresses.streams.all[self.stream].members[0];
        Access { offset: 0, bytes: self.bytes as u8, signed: false, ..member.access }
    }

    fn load(self, vectors: &mut Vectors, addresses: &Addresses) -> Value {
        let mut load_at = |start: i64| {
            let address = addresses.at(vectors, self.stream, start);
            vectors.function.append(
                vectors.block,
                Op::Load(self.access(addresses)),
                &[address],
                Some(Type::V128),
            )
        };
        let low = load_at(self.start);
        let Some(to_high_half) = self.to_high_half else { return low };
        let high = load_at(self.start + to_high_half);
        vectors.avx(Avx::Join, &[low, high])
    }

    fn store(self, vectors: &mut Vectors, addresses: &Addresses, vector: Value) -> Vec<Value> {
        let halves = match self.to_high_half {
            None => vec![(self.start, vector)],
            Some(to_high_half) => vec![
                (self.start, vectors.avx(Avx::LowHalf, &[vector])),
                (self.start + to_high_half, vectors.avx(Avx::HighHalf, &[vector])),
            ],
        };
        let mut stores = vec![];
        for (start, half) in halves {
            let address = addresses.at(vectors, self.stream, start);
            let store = Op::Store(self.access(addresses));
            stores.push(vectors.function.append(vectors.block, store, &[address, half], None));
        }
        stores
    }
}

/// The vector that `picks` describes, which must pick something.
fn assemble(vectors: &mut Vectors, picks: &Picks) -> Result<Value, Obstacle> {
    let mut sources: Vec<Value> = picks.iter().flatten().map(|&(source, _)| source).collect();
    sources.sort_unstable();
    sources.dedup();
    // The back end may know one instruction for a shuffle of two.
    if let [first, second] = sources[..]
        && picks.iter().all(Option::is_some)
    {
        let lanes = picks.map(|pick| {
            let (source, place) = pick.expect("each byte has a source");
            if source == first { place } else { place + V128_BYTES as u8 }
        });
        return Ok(vectors.shuffle(first, second, lanes));
    }
    let mut assembled = None;
    for source in sources {
        let places = picks.map(|pick| match pick {
            Some((from, place)) if from == source => place,
            _ => Avx::PICK_ZERO,
        });
        let share = vectors.pick_bytes(source, places);
        assembled = Some(match assembled {
            Some(others) => vectors.operate(Family::Or, Shape::V128, &[others, share])?,
            None => share,
        });
    }
    Ok(assembled.expect("there is a source"))
}
