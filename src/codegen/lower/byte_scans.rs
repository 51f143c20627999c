//! Byte scans: loops that only compare two strings, or search one for a byte, take 16 steps at a time.
//!
//! WebAssembly's C libraries write `memcmp` and its kin a byte at a time, because a wider load could trap.
//! On the way back round such a loop we put another, which counts how many of the next 16 trips would go
//! round too, and skips those. It runs only while all 16 bytes are within the memory. The original loop
//! still makes the first trip, which is often the only one, and the last, so it alone decides how the scan
//! ends, traps included. Linear.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::{Cfg, Pred};
use crate::ir::*;
use crate::runtime::abi::PAGE_SIZE;

const WIDTH: i64 = 16;
const MAX_BLOCKS: usize = 3;
const MAX_INSTS: usize = 16;

/// A condition for going round again.
enum Test {
    /// Two loads give the same byte.
    Same(Value, Value),
    /// A load does not give this constant.
    Differs(Value, u8),
    /// `counter family bound`, where the two come one nearer on each trip: the counter from below if `rises`.
    Counts { family: Family, counter: Value, bound: Option<Value>, rises: bool },
}

struct Scan {
    header: Block,
    latch: Pred,
    /// How much each parameter and instruction of the loop changes per trip, if that is constant.
    strides: FxHashMap<Value, Option<i64>>,
    loads: SmallVec<[Value; 2]>,
    tests: SmallVec<[Test; 3]>,
}

pub fn widen(function: &mut Function) {
    if !function.has_loop() {
        return;
    }
    let cfg = Cfg::new(function);
    let scans: Vec<Scan> = cfg.blocks().filter_map(|header| Scan::find(function, &cfg, header)).collect();
    if !scans.is_empty() {
        scans.iter().for_each(|scan| scan.add_skipper(function));
        function.compact(Substitution::default());
    }
}

impl Scan {
    fn find(function: &Function, cfg: &Cfg, header: Block) -> Option<Scan> {
        let &[_, latch] = cfg.preds(header) else { return None };
        // The loop's edges, from the last to the first. Each block but the header has no other way in.
        let mut path: SmallVec<[Pred; MAX_BLOCKS]> = SmallVec::from_slice(&[latch]);
        while path[path.len() - 1].block != header {
            let &[pred] = cfg.preds(path[path.len() - 1].block) else { return None };
            (path.len() < MAX_BLOCKS && pred.block >= header).then(|| path.push(pred))?;
        }

        let mut scan = Scan {
            header,
            latch,
            strides: FxHashMap::default(),
            loads: SmallVec::new(),
            tests: SmallVec::new(),
        };
        for (&param, &next) in function.params(header).iter().zip(latch.args(function)) {
            let (Family::Add, &[from, step]) = function.as_prim(next)? else { return None };
            scan.strides.insert(param, Some(function.int(step).filter(|_| from == param)?));
        }
        for &Pred { block, position } in path.iter().rev() {
            let data = &function.blocks[block];
            (scan.strides.len() + data.insts.len() <= MAX_INSTS
                && (block == header || data.params.is_empty()))
            .then_some(())?;
            data.insts.iter().try_for_each(|&inst| scan.add_inst(function, inst))?;
            match data.exit {
                Exit::Jump => {}
                Exit::Branch => {
                    scan.tests.push(scan.test(function, function.operands(block)[0], position == 0)?)
                }
                _ => return None,
            }
        }
        scan.tests.iter().any(|test| !matches!(test, Test::Counts { .. })).then_some(scan)
    }

    fn stride(&self, value: Value) -> Option<i64> {
        self.strides.get(&value).copied().unwrap_or(Some(0))
    }

    /// Fails unless `inst` can be skipped without anyone noticing, provided that its load is in bounds.
    fn add_inst(&mut self, function: &Function, inst: Value) -> Option<()> {
        let stride = match (function.op(inst), function.args(inst)) {
            (Op::Load(Access { bytes: 1, signed: false, .. }), &[address]) => {
                (self.stride(address)? == 1 && function.ty(address) == Type::I32)
                    .then(|| self.loads.push(inst))?;
                None
            }
            (Op::Prim(prim), &[a, ref rest @ ..]) if !prim.family().may_trap() => match (prim.family(), rest)
            {
                (Family::Add, &[b]) if prim.result().ty().is_integer() => {
                    self.stride(a).zip(self.stride(b)).map(|(a, b)| a.wrapping_add(b))
                }
                (Family::Wrap, _) => self.stride(a),
                _ => None,
            },
            _ => return None,
        };
        self.strides.insert(inst, stride);
        Some(())
    }

    /// The test that `condition` equals `holds`.
    fn test(&self, function: &Function, condition: Value, holds: bool) -> Option<Test> {
        use Family::*;
        let (family, a, b) = match function.as_prim(condition) {
            Some((family, &[a, b])) if family.is_integer_comparison() => (family, a, Some(b)),
            _ => (Ne, condition, None),
        };
        let family = if holds { family } else { family.negated()? };
        if self.loads.contains(&a) {
            return match (family, b) {
                (Eq, Some(b)) if self.loads.contains(&b) => Some(Test::Same(a, b)),
                (Ne, _) => Some(Test::Differs(a, b.map_or(Some(0), |b| function.int(b))?.try_into().ok()?)),
                _ => None,
            };
        }
        let (family, counter, bound) = match b {
            Some(b) if self.stride(a)? == 0 => (family.swapped()?, b, Some(a)),
            _ => (family, a, b),
        };
        (bound.map_or(Some(0), |bound| self.stride(bound))? == 0).then_some(())?;
        match (family, self.stride(counter)?) {
            (Ne | LtS | LtU, 1) => Some(Test::Counts { family, counter, bound, rises: true }),
            (Ne | GtS | GtU, -1) => Some(Test::Counts { family, counter, bound, rises: false }),
            _ => None,
        }
    }

    fn add_skipper(&self, function: &mut Function) {
        let params = function.params(self.header).to_vec();
        let start = function.add_block(&params.iter().map(|&param| function.ty(param)).collect::<Vec<_>>());
        function.blocks[self.latch.block].edges[self.latch.position].target = start;
        let variables = function.params(start).to_vec();
        let mut skipper = Skipper {
            scan: self,
            function,
            block: start,
            copies: params.iter().copied().zip(variables.clone()).collect(),
        };

        for &load in &self.loads {
            let fits = skipper.is_in_bounds(load);
            let otherwise = skipper.function.add_edge(self.header, &variables);
            skipper.block = skipper.function.side_exit(skipper.block, fits, false, otherwise);
        }
        let trips = skipper.trips();
        let width = skipper.int(Type::I32, WIDTH);
        let stops = skipper.apply(Family::Ne, trips, width);
        let again = skipper.function.add_block(&[]);
        skipper.block =
            skipper.function.side_exit(skipper.block, stops, false, Edge::new(again, List::default()));
        skipper.advance(&params, trips, self.header);
        skipper.block = again;
        skipper.advance(&params, width, start);
    }
}

/// The loop that skips trips of a scan.
struct Skipper<'a> {
    scan: &'a Scan,
    function: &'a mut Function,
    block: Block,
    /// What each value of the scan would be on its next trip.
    copies: FxHashMap<Value, Value>,
}

impl Skipper<'_> {
    /// How many of the next `WIDTH` trips pass every test.
    fn trips(&mut self) -> Value {
        // Each has a bit for each trip that fails a test, and bit `WIDTH` set.
        let mut masks: SmallVec<[Value; 2]> = SmallVec::new();
        for test in &self.scan.tests {
            let (lanes, flipped) = match *test {
                Test::Same(a, b) => {
                    let operands = [a, b].map(|load| self.vector(load));
                    (self.prim(Prim::I8x16Eq, &operands), -1)
                }
                Test::Differs(load, byte) => {
                    let wanted =
                        self.function.add_const(Const::new(Type::V128, u128::from_le_bytes([byte; 16])));
                    let found = self.vector(load);
                    (self.prim(Prim::I8x16Eq, &[found, wanted]), 1 << WIDTH)
                }
                Test::Counts { .. } => continue,
            };
            let (mask, flipped) = (self.prim(Prim::I8x16Bitmask, &[lanes]), self.int(Type::I32, flipped));
            masks.push(self.apply(Family::Xor, mask, flipped));
        }
        let stops =
            masks.into_iter().reduce(|a, b| self.apply(Family::Or, a, b)).expect("a scan tests its bytes");
        let mut trips = self.prim(Prim::I32Ctz, &[stops]);
        for test in &self.scan.tests {
            if let Test::Counts { family, counter, bound, rises } = *test {
                let (ty, counter) = (self.function.ty(counter), self.copy(counter));
                let zero = self.int(ty, 0);
                let bound = bound.map_or(zero, |bound| self.copy(bound));
                let (high, low) = if rises { (bound, counter) } else { (counter, bound) };
                let mut left = if low == zero { high } else { self.apply(Family::Sub, high, low) };
                if family != Family::Ne {
                    let passes = self.apply(family, counter, bound);
                    left = self.function.append(self.block, Op::Select, &[left, zero, passes], Some(ty));
                }
                let so_far = self.resize(trips, ty);
                let is_fewer = self.apply(Family::LtU, left, so_far);
                let left = self.resize(left, Type::I32);
                trips =
                    self.function.append(self.block, Op::Select, &[left, trips, is_fewer], Some(Type::I32));
            }
        }
        trips
    }

    /// Jumps to `target` with the scan's parameters as they are after `trips` more trips.
    fn advance(&mut self, params: &[Value], trips: Value, target: Block) {
        let step = |&param: &Value| {
            let (ty, stride) =
                (self.function.ty(param), self.scan.stride(param).expect("each parameter has one"));
            let (family, distance) = match (self.function.int(trips), stride) {
                (Some(trips), _) => (Family::Add, self.int(ty, trips.wrapping_mul(stride))),
                (None, 1) => (Family::Add, self.resize(trips, ty)),
                (None, -1) => (Family::Sub, self.resize(trips, ty)),
                (None, _) => {
                    let (trips, stride) = (self.resize(trips, ty), self.int(ty, stride));
                    (Family::Add, self.apply(Family::Mul, trips, stride))
                }
            };
            self.apply(family, self.copies[&param], distance)
        };
        let args: Vec<Value> = params.iter().map(step).collect();
        self.function.jump(self.block, target, &args);
    }

    fn is_in_bounds(&mut self, load: Value) -> Value {
        let (access, address) = self.access(load);
        let (start, reach) =
            (self.resize(address, Type::I64), self.int(Type::I64, access.offset as i64 + WIDTH));
        let end = self.apply(Family::Add, start, reach);
        let pages = self.function.append(self.block, Op::MemorySize(access.memory), &[], Some(Type::I32));
        let (pages, shift) = (self.resize(pages, Type::I64), self.int(Type::I64, PAGE_SIZE.ilog2().into()));
        let size = self.apply(Family::Shl, pages, shift);
        self.apply(Family::LeU, end, size)
    }

    /// The bytes that `load` reads on the next `WIDTH` trips.
    fn vector(&mut self, load: Value) -> Value {
        let (access, address) = self.access(load);
        self.function.append(
            self.block,
            Op::Load(Access { bytes: WIDTH as u8, ..access }),
            &[address],
            Some(Type::V128),
        )
    }

    fn access(&mut self, load: Value) -> (Access, Value) {
        let Op::Load(access) = self.function.op(load) else { unreachable!("{load} is a load") };
        (access, self.copy(self.function.args(load)[0]))
    }

    fn copy(&mut self, value: Value) -> Value {
        if !self.scan.strides.contains_key(&value) {
            return value;
        }
        self.copies.get(&value).copied().unwrap_or_else(|| {
            let args: SmallVec<[Value; 2]> = SmallVec::from_slice(self.function.args(value));
            let args: SmallVec<[Value; 2]> = args.into_iter().map(|arg| self.copy(arg)).collect();
            let copy = self.function.append(
                self.block,
                self.function.op(value),
                &args,
                self.function.result_type(value),
            );
            self.copies.insert(value, copy);
            copy
        })
    }

    fn resize(&mut self, value: Value, ty: Type) -> Value {
        match (self.function.ty(value), ty) {
            (Type::I32, Type::I64) => self.prim(Prim::I64ExtendI32U, &[value]),
            (Type::I64, Type::I32) => self.prim(Prim::I32WrapI64, &[value]),
            _ => value,
        }
    }

    fn int(&mut self, ty: Type, value: i64) -> Value {
        self.function.add_int(ty, value)
    }

    fn apply(&mut self, family: Family, a: Value, b: Value) -> Value {
        self.function.append_binary(self.block, family, a, b)
    }

    fn prim(&mut self, prim: Prim, args: &[Value]) -> Value {
        self.function.append_prim(self.block, prim, args)
    }
}
