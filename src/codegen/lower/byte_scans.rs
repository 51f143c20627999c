//! Byte scans: loops that only compare two strings, or search one for a byte, take 16 steps at a time.
//!
//! WebAssembly's C libraries write `memcmp` and its kin a byte at a time, because a wider load could trap.
//! On the way back round such a loop we put another, which counts how many of the next 16 trips would go
//! round too, and skips those. It runs only while all 16 bytes are within the memory. The original loop
//! still makes the first trip, which is often the only one, and the last, so it alone decides how the scan
//! ends, traps included. Linear.
//!
//! That holds of a shared memory too. Each trip still goes by one reading of its bytes, made within the loop. The
//! other readings decide nothing, and a memory's size only rises.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::{Cfg, Comparison, Induction, LoopShape, Loops, Pred};
use crate::ir::*;
use crate::runtime::abi::PAGE_SIZE;

const WIDTH: i64 = 16;
const MAX_BLOCKS: usize = 3;
/// The most parameters and instructions that a scan may have.
const MAX_VALUES: usize = 16;

/// A condition for going round again.
enum Test {
    /// Two loads give the same byte.
    Same(Value, Value),
    /// A load does not give this constant.
    Differs(Value, u8),
    /// A counter has not reached its bound. It comes one nearer on each trip, from below if it `rises`.
    Counts { comparison: Comparison, rises: bool },
}

struct Scan {
    header: Block,
    latch: Pred,
    /// How much each parameter of the header changes per trip.
    strides: SmallVec<[i64; 4]>,
    insts: SmallVec<[Value; MAX_VALUES]>,
    loads: SmallVec<[Value; 2]>,
    tests: SmallVec<[Test; 3]>,
}

pub fn widen(function: &mut Function) {
    if !function.has_loop() {
        return;
    }
    let cfg = Cfg::new(function);
    let shapes = Loops::new(&cfg).shapes(&cfg);
    let scans: Vec<Scan> = shapes.iter().filter_map(|shape| Scan::find(function, &cfg, shape)).collect();
    if scans.is_empty() {
        return;
    }
    for scan in &scans {
        scan.add_skipper(function);
    }
    function.compact(Substitution::default());
}

impl Scan {
    fn find(function: &Function, cfg: &Cfg, shape: &LoopShape) -> Option<Scan> {
        if shape.blocks.len() > MAX_BLOCKS {
            return None;
        }
        let path = shape.only_path(function, cfg)?;
        let induction = Induction::new(function, shape)?;
        let mut scan = Scan {
            header: shape.header,
            latch: shape.only_latch()?,
            strides: SmallVec::new(),
            insts: SmallVec::new(),
            loads: SmallVec::new(),
            tests: SmallVec::new(),
        };
        for &param in function.params(shape.header) {
            scan.strides.push(induction.affine(param)?.stride);
        }
        for edge in path {
            let data = &function.blocks[edge.block];
            if scan.strides.len() + scan.insts.len() + data.insts.len() > MAX_VALUES {
                return None;
            }
            for &inst in &data.insts {
                if loads_next_byte(function, &induction, inst) {
                    scan.loads.push(inst);
                } else if !matches!(function.op(inst), Op::Prim(prim) if !prim.family().may_trap()) {
                    // Someone could notice that it was skipped.
                    return None;
                }
                scan.insts.push(inst);
            }
            if data.exit != Exit::Jump {
                let test = scan.test(function, &induction, Comparison::on_edge(function, edge)?)?;
                scan.tests.push(test);
            }
        }
        let tests_a_byte = scan.tests.iter().any(|test| !matches!(test, Test::Counts { .. }));
        if tests_a_byte { Some(scan) } else { None }
    }

    /// `comparison` as a test that can be made for many trips at once.
    fn test(&self, function: &Function, induction: &Induction, comparison: Comparison) -> Option<Test> {
        use Family::*;
        let Comparison { family, left, right } = comparison;
        if self.loads.contains(&left) {
            return match (family, right) {
                (Eq, Some(right)) if self.loads.contains(&right) => Some(Test::Same(left, right)),
                (Ne, Some(right)) => Some(Test::Differs(left, function.int(right)?.try_into().ok()?)),
                (Ne, None) => Some(Test::Differs(left, 0)),
                _ => None,
            };
        }
        let test = induction.counter_test(comparison)?;
        let comparison = test.comparison;
        match (comparison.family, test.counter.stride) {
            (Ne | LtS | LtU, 1) => Some(Test::Counts { comparison, rises: true }),
            (Ne | GtS | GtU, -1) => Some(Test::Counts { comparison, rises: false }),
            _ => None,
        }
    }

    fn add_skipper(&self, function: &mut Function) {
        function.current_position = function.position(self.loads[0]);
        let params = function.params(self.header).to_vec();
        let start = function.add_block(&params.iter().map(|&param| function.ty(param)).collect::<Vec<_>>());
        self.latch.redirect(function, start);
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

/// Whether `inst` loads one byte, and on each trip the one after the last.
fn loads_next_byte(function: &Function, induction: &Induction, inst: Value) -> bool {
    let Op::Load(Access { bytes: 1, signed: false, .. }) = function.op(inst) else { return false };
    let address = function.args(inst)[0];
    function.ty(address) == Type::I32 && induction.affine(address).is_some_and(|affine| affine.stride == 1)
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
            if let Test::Counts { comparison, rises } = *test {
                let left = self.trips_left(comparison, rises);
                let so_far = self.resize(trips, self.function.ty(left));
                let is_fewer = self.apply(Family::LtU, left, so_far);
                let left = self.resize(left, Type::I32);
                trips = self.select(left, trips, is_fewer);
            }
        }
        trips
    }

    /// How many more trips pass the test of a counter, as an integer of the counter's type.
    fn trips_left(&mut self, comparison: Comparison, rises: bool) -> Value {
        let counter = self.copy(comparison.left);
        let zero = self.int(self.function.ty(counter), 0);
        let bound = match comparison.right {
            Some(bound) => self.copy(bound),
            None => zero,
        };
        let (high, low) = if rises { (bound, counter) } else { (counter, bound) };
        let distance = if low == zero { high } else { self.apply(Family::Sub, high, low) };
        if comparison.family == Family::Ne {
            return distance;
        }
        let passes = self.apply(comparison.family, counter, bound);
        self.select(distance, zero, passes)
    }

    /// Jumps to `target` with the scan's parameters as they are after `trips` more trips.
    fn advance(&mut self, params: &[Value], trips: Value, target: Block) {
        let mut args = vec![];
        for (&param, &stride) in params.iter().zip(&self.scan.strides) {
            let ty = self.function.ty(param);
            let (family, distance) = match (self.function.int(trips), stride) {
                (Some(trips), _) => (Family::Add, self.int(ty, trips.wrapping_mul(stride))),
                (None, 1) => (Family::Add, self.resize(trips, ty)),
                (None, -1) => (Family::Sub, self.resize(trips, ty)),
                (None, _) => {
                    let (trips, stride) = (self.resize(trips, ty), self.int(ty, stride));
                    (Family::Add, self.apply(Family::Mul, trips, stride))
                }
            };
            args.push(self.apply(family, self.copies[&param], distance));
        }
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

    /// Computes what `value` would be on the next trip. The size of a scan bounds the recursion.
    fn copy(&mut self, value: Value) -> Value {
        if let Some(&copy) = self.copies.get(&value) {
            return copy;
        }
        if !self.scan.insts.contains(&value) {
            return value;
        }
        let mut args: SmallVec<[Value; 2]> = SmallVec::from_slice(self.function.args(value));
        for arg in &mut args {
            *arg = self.copy(*arg);
        }
        let (op, ty) = (self.function.op(value), self.function.result_type(value));
        let copy = self.function.append(self.block, op, &args, ty);
        self.copies.insert(value, copy);
        copy
    }

    fn select(&mut self, if_true: Value, if_false: Value, condition: Value) -> Value {
        let ty = self.function.ty(if_true);
        self.function.append(self.block, Op::Select, &[if_true, if_false, condition], Some(ty))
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
