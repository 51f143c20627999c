//! The memory that a loop walks through.
//!
//! A *stream* is the accesses whose addresses differ only by constants, such as `a[i]` and `a[i + 1]`. Its *base*
//! is the lowest of those addresses on the first trip. The guard shows that no address wraps, so on trip `k` each
//! member touches the bytes from `base + k * stride + distance` on.

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;

use super::body::{Body, Variable};
use super::linear::Linear;
use crate::ir::{Access, Function, MemoryId, Op, Value};
use crate::passes::vectorize::Obstacle;

const MAX_STREAMS: usize = 16;
/// Constants up to this size leave room in a displacement, and in all of the guard's arithmetic.
const MAX_CONSTANT: i64 = 1 << 28;
const MAX_STRIDE: i64 = 1 << 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId(u32);
entity_impl!(StreamId);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Load,
    Store,
    /// A variable that holds what the trip before loaded. It stands for another load of those bytes.
    PreviousLoad,
}

#[derive(Clone, Copy)]
pub struct Member {
    /// The load, the store or the variable. Those that run earlier in a trip have lower numbers.
    pub value: Value,
    pub role: Role,
    pub access: Access,
    pub stream: StreamId,
    /// How far its first byte is from the stream's base.
    pub distance: i64,
}

impl Member {
    pub fn bytes(self) -> i64 {
        self.access.bytes.into()
    }

    /// Whether the two can share a pack.
    pub fn is_like(self, other: Member) -> bool {
        self.stream == other.stream
            && self.access.bytes == other.access.bytes
            && self.access.signed == other.access.signed
    }
}

pub struct Stream {
    pub memory: MemoryId,
    /// Negative if the addresses fall.
    pub stride: i64,
    /// The base is what `address` is on the first trip, plus `adjustment`.
    pub address: Value,
    pub adjustment: i64,
    pub members: Vec<Member>,
    /// The form of `address`.
    form: Linear,
}

impl Stream {
    /// How far from the base the first byte is that a trip touches.
    pub fn start(&self) -> i64 {
        self.members.iter().map(|member| member.distance).min().expect("a stream has a member")
    }

    /// How far from the base those bytes end.
    pub fn end(&self) -> i64 {
        self.members
            .iter()
            .map(|member| member.distance + member.bytes())
            .max()
            .expect("a stream has a member")
    }

    pub fn has(&self, role: Role) -> bool {
        self.members.iter().any(|member| member.role == role)
    }
}

#[derive(Default)]
pub struct Streams {
    pub all: PrimaryMap<StreamId, Stream>,
    members: FxHashMap<Value, Member>,
}

impl Streams {
    pub fn new(function: &Function, body: &Body) -> Result<Streams, Obstacle> {
        let mut streams = Streams::default();
        for &inst in &body.insts {
            match function.op(inst) {
                Op::Load(_) => streams.add(function, body, inst, Role::Load, inst)?,
                Op::Store(_) => streams.add(function, body, inst, Role::Store, inst)?,
                _ => {}
            }
        }
        for (&param, variable) in body.params.iter().zip(&body.variables) {
            if let Variable::PreviousLoad(load) = *variable {
                streams.add(function, body, param, Role::PreviousLoad, load)?;
            }
        }
        for stream in streams.all.values_mut() {
            for member in &mut stream.members {
                member.distance -= stream.adjustment;
                streams.members.insert(member.value, *member);
            }
        }
        Ok(streams)
    }

    pub fn member(&self, value: Value) -> Option<Member> {
        self.members.get(&value).copied()
    }

    /// Whether `members`, which are of one stream, are adjacent and rising, and the next trip goes on where they end.
    pub fn are_contiguous(&self, members: &[Member]) -> bool {
        let first = members[0];
        let mut end = first.distance;
        for member in members {
            if member.distance != end {
                return false;
            }
            end += member.bytes();
        }
        end - first.distance == self.all[first.stream].stride
    }

    /// The members that the loads of `pack` are.
    pub fn members(&self, pack: &[Value]) -> Vec<Member> {
        pack.iter().filter_map(|&value| self.member(value)).collect()
    }

    /// Adds `value`, which has the address of `inst`. Until all are in, distances count from a stream's `address`.
    fn add(
        &mut self,
        function: &Function,
        body: &Body,
        value: Value,
        role: Role,
        inst: Value,
    ) -> Result<(), Obstacle> {
        let (Op::Load(access) | Op::Store(access)) = function.op(inst) else {
            unreachable!("{inst} is an access")
        };
        let address = function.args(inst)[0];
        let form =
            body.form(function, address).ok_or(Obstacle("an address does not advance in equal steps"))?;
        if form.stride.abs() > MAX_STRIDE || access.offset > MAX_CONSTANT as u64 {
            return Err(TOO_SCATTERED);
        }
        if form.stride == 0 && role == Role::Store {
            return Err(Obstacle("every trip stores to the same place"));
        }
        let memory = access.memory;
        let is_its_stream = |stream: &Stream| {
            let is_near = (form.constant - stream.form.constant).abs() < MAX_CONSTANT;
            stream.memory == memory && stream.form.terms == form.terms && is_near
        };
        let id = match self.all.iter().find(|(_, stream)| is_its_stream(stream)) {
            Some((id, _)) => id,
            None if self.all.len() == MAX_STREAMS => {
                return Err(Obstacle("it walks through too many arrays"));
            }
            None => self.all.push(Stream {
                memory,
                stride: form.stride,
                address,
                adjustment: 0,
                members: vec![],
                form: form.clone(),
            }),
        };
        let stream = &mut self.all[id];
        let mut addend = form.constant - stream.form.constant;
        if role == Role::PreviousLoad {
            addend -= form.stride;
        }
        stream.adjustment = stream.adjustment.min(addend);
        stream.members.push(Member {
            value,
            role,
            access,
            stream: id,
            distance: addend + access.offset as i64,
        });
        Ok(())
    }
}

pub const TOO_SCATTERED: Obstacle = Obstacle("its accesses are too scattered");
