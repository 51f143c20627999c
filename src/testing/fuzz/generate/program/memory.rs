//! Loads, stores and their addresses.
//!
//! Nearly all accesses fall in one small window, so they overlap often and in every way. An address is a
//! base with a known range, plus a constant that wraps, plus an offset that does not.

use wasmparser::WasmFeatures;

use super::body::Body;
use crate::ir::Type;
use crate::runtime::abi::{FIXED_MAX_PAGES, PAGE_SIZE};
use crate::testing::fuzz::generate::operators::{ACCESSES, Access};
use crate::testing::fuzz::generate::random::Random;
use crate::testing::fuzz::script::string_literal;

const PAGE: u32 = PAGE_SIZE as u32;
const WINDOW_BYTES: u32 = 256;
pub const FRAME_BYTES: u32 = 128;
const SEGMENT_BYTES: u32 = 32;

/// The length of the longest access.
const MAX_ACCESS_BYTES: u32 = 72;

/// The name of the second memory.
pub const SECOND_MEMORY: &str = "$second";

/// The most that a base varies.
const MAX_SPAN: u32 = 127;

/// Where things are in the memory. All of them are in its last initial page.
pub struct Layout {
    pages: u32,
    pub window: u32,
    /// The type of the addresses of a second memory, which is as large as the first can get.
    pub second_memory: Option<Type>,
    /// Whether the memories are shared.
    pub is_shared: bool,
    has_passive_data: bool,
}

impl Layout {
    pub fn new(random: &mut Random, features: WasmFeatures) -> Layout {
        // In the large memories, addresses have their sign bit set, or get it when the base is added.
        let large = [0x8000, 0x8001, FIXED_MAX_PAGES as u32];
        let pages = if random.percent(6) { random.pick(&large) } else { random.pick(&[1, 1, 2]) };
        let mut second_memory = None;
        if features.multi_memory() && pages == 1 && random.percent(33) {
            second_memory =
                Some(if features.memory64() && random.percent(70) { Type::I64 } else { Type::I32 });
        }
        let window = (pages - 1) * PAGE + random.pick(&[0, 1024, PAGE - WINDOW_BYTES]);
        let is_shared = features.threads() && random.percent(15);
        let has_passive_data = features.bulk_memory() && random.percent(55);
        Layout { pages, window, second_memory, is_shared, has_passive_data }
    }

    pub fn last_page(&self) -> u32 {
        (self.pages - 1) * PAGE
    }

    fn end(&self) -> u32 {
        self.pages * PAGE
    }

    /// The address of a word that starts as zero.
    pub fn flag(&self) -> u32 {
        self.window + WINDOW_BYTES / 2
    }

    /// The memory, its segments and its stack pointer.
    pub fn fields(&self, random: &mut Random) -> Vec<String> {
        let limit = (self.pages + random.pick(&[0, 1, 2])).min(FIXED_MAX_PAGES as u32);
        let sharing = if self.is_shared { "shared" } else { "" };
        let mut fields = vec![
            format!("(memory {} {limit} {sharing})", self.pages),
            format!("(global $stack (mut i32) (i32.const {}))", self.last_page() + PAGE / 2),
        ];
        if self.has_passive_data {
            fields.push(format!("(data $passive {})", segment(random)));
        }
        if let Some(at) = self.second_memory {
            fields.push(format!("(memory {SECOND_MEMORY} {at} 3 3 {sharing})"));
        }
        // Some overlap, and the later of those wins.
        let anywhere = self.window + random.within(0..=2 * SEGMENT_BYTES);
        let mut starts =
            [self.window, self.window + 24, self.window + 64, anywhere, self.end() - SEGMENT_BYTES];
        random.shuffle(&mut starts);
        for start in starts {
            if random.percent(75) {
                fields.push(format!("(data (i32.const {start}) {})", segment(random)));
            }
        }
        fields
    }
}

/// The bytes of a data segment, often with a run of zeros. They are several strings, so that the reducer can
/// drop some.
fn segment(random: &mut Random) -> String {
    let mut bytes = random.bytes(SEGMENT_BYTES as usize);
    let start = random.within(0..=SEGMENT_BYTES) as usize;
    let end = random.within(0..=SEGMENT_BYTES) as usize;
    bytes[start.min(end)..end].fill(0);
    Vec::from_iter(bytes.chunks(8).map(string_literal)).join(" ")
}

/// An `i32` that lies in `low..=low + span`, modulo 2^32.
#[derive(Clone)]
pub struct Base {
    code: String,
    low: u32,
    span: u32,
    kind: Kind,
}

#[derive(Clone, PartialEq)]
enum Kind {
    Plain,
    /// It is the local with this name, which may be given any other value of its range.
    Pointer(String),
    /// It is the address of the function's frame, and its range is counted from there.
    Frame,
}

impl Base {
    pub fn frame(local: &str) -> Base {
        Base { code: format!("(local.get {local})"), low: 0, span: 0, kind: Kind::Frame }
    }

    /// A loop's counter, unless it varies too much.
    pub fn counter(local: &str, low: u32, span: u32) -> Option<Base> {
        if span > MAX_SPAN {
            return None;
        }
        Some(Base::plain(format!("(local.get {local})"), low, span))
    }

    fn plain(code: String, low: u32, span: u32) -> Base {
        Base { code, low, span, kind: Kind::Plain }
    }
}

#[derive(PartialEq)]
enum Offset {
    Any,
    Zero,
}

/// An operand and a static offset.
pub struct Address {
    pub code: String,
    pub offset: u32,
}

impl Body<'_> {
    /// A new pointer. Some point into the window, and some get there only by wrapping.
    pub fn declare_pointer(&mut self) -> String {
        let name = self.local("p", Type::I32);
        let window = self.plan.layout.window;
        let low =
            self.random.pick(&[window, window, window, window + 4, 0, 16u32.wrapping_neg(), 0x7fff_fffc]);
        let span = self.random.pick(&[4, 12, 15, 24, 63]);
        let base = Base { code: format!("(local.get {name})"), low, span, kind: Kind::Pointer(name.clone()) };
        let code = self.aim(&name, &base);
        self.bases.push(base);
        code
    }

    pub fn move_pointer(&mut self) -> Option<String> {
        let base = self.random.any(&self.bases)?.clone();
        let Kind::Pointer(name) = &base.kind else { return None };
        Some(self.aim(name, &base))
    }

    fn aim(&mut self, pointer: &str, range: &Base) -> String {
        let varying = if self.random.percent(80) { self.masked(range.span) } else { "(i32.const 4)".into() };
        format!("(local.set {pointer} {})", plus(&varying, range.low))
    }

    fn base(&mut self) -> Option<Base> {
        let known = self.random.any(self.bases.iter().rev().take(3)).cloned();
        let scale = self.random.within(0..=3);
        let scaled = |body: &mut Self| format!("(i32.shl {} (i32.const {scale}))", body.masked(3));
        match (self.random.within(0..=10), known) {
            (0..5, Some(base)) => Some(base),
            (5..7, Some(Base { code, low, span, kind })) => {
                let code = format!("(i32.add {code} {})", scaled(self));
                Some(Base { code, low, span: span + (3 << scale), kind })
            }
            (7, _) => Some(Base::plain(scaled(self), 0, 3 << scale)),
            (8, _) => {
                let mask = self.random.pick(&[1, 4, 7, 31]);
                Some(Base::plain(self.masked(mask), 0, mask))
            }
            (9, Some(Base { code, low, span, kind })) => {
                let gap = self.random.pick(&[4, 8, 24]);
                Some(Base { code: self.there_or_further(&code, gap), low, span: span + gap, kind })
            }
            _ => None,
        }
    }

    /// A choice between `address` and the one `gap` bytes on.
    fn there_or_further(&mut self, address: &str, gap: u32) -> String {
        let test = self.masked(1);
        let mut ways = [address.into(), plus(address, gap)];
        self.random.shuffle(&mut ways);
        let [first, second] = ways;
        if self.random.percent(50) {
            return format!("(select {first} {second} {test})");
        }
        format!("(if (result i32) {test} (then {first}) (else {second}))")
    }

    /// A place for an access of `bytes`, which are at most [`MAX_ACCESS_BYTES`].
    pub fn address(&mut self, bytes: u32) -> Address {
        self.place(bytes, Offset::Any)
    }

    /// The same for a bulk operator, which has no offset.
    fn bulk_address(&mut self, bytes: u32) -> String {
        self.place(bytes, Offset::Zero).code
    }

    fn place(&mut self, bytes: u32, allowed: Offset) -> Address {
        let layout = &self.plan.layout;
        let mut base = self.base();
        let displacement = self.random.pick(&[0, 0, 0, 4, 4, 8, 8, 1, 2, 3, 7, 12, 16, 24]);
        let in_frame = base.as_ref().is_some_and(|base| base.kind == Kind::Frame);
        // The least address that the access may have.
        let mut target = if in_frame { displacement } else { layout.window + displacement };
        if !in_frame && self.random.percent(12) {
            // It touches the last byte, so that an access which is made wider traps.
            if self.random.percent(40) {
                base = Some(Base::plain("(i32.shl (memory.size) (i32.const 16))".into(), layout.end(), 0));
            }
            target = layout.end() - bytes - base.as_ref().map_or(0, |base| base.span);
        }
        let (low, span) = base.as_ref().map_or((0, 0), |base| (base.low, base.span));
        let natural = target.saturating_sub(low);
        let mut offset = self.random.pick(&[0, 0, 0, natural, natural, displacement, target]);
        if !in_frame && self.hazard() {
            match self.random.within(0..=3) {
                0 => target = layout.end() - bytes + 1,
                1 => target = self.random.pick(&[layout.end(), 1 << 31, PAGE.wrapping_neg(), u32::MAX]),
                // The operand is negative, so the sum is in bounds only if it wraps.
                _ => offset = target + span + self.random.pick(&[1, 4, 16]),
            }
        }
        if allowed == Offset::Zero {
            offset = 0;
        }
        let operand = target.wrapping_sub(offset);
        let code = match base {
            Some(base) => plus(&base.code, operand.wrapping_sub(low)),
            None => format!("(i32.const {})", operand as i32),
        };
        Address { code, offset }
    }

    fn pick_load(&mut self, ty: Type) -> &'static Access {
        self.pick_access(ty, |access| !access.is_store)
    }

    fn pick_store(&mut self, ty: Type) -> &'static Access {
        self.pick_access(ty, |access| access.is_store)
    }

    /// Half are of the whole value, since those are the ones that get forwarded.
    fn pick_access(&mut self, ty: Type, suits: fn(&Access) -> bool) -> &'static Access {
        let is_whole = self.random.percent(50);
        let fits = |access: &&Access| {
            access.ty == ty && suits(access) && (!is_whole || access.bytes * 8 == ty.bits())
        };
        self.random.any(ACCESSES.iter().filter(fits)).expect("every number can be loaded and stored")
    }

    fn access(&mut self, access: &Access, depth: u32) -> String {
        let Address { code, offset } = self.address(access.bytes);
        let value = if access.takes_value() { self.expression(access.ty, depth) } else { String::new() };
        let (memory, code) = self.either_memory(code);
        access.text(memory, offset, &code, self.random.within(0..=15), &value)
    }

    /// A memory, and `address` as one of its addresses.
    pub fn either_memory(&mut self, address: String) -> (&'static str, String) {
        let Some(at) = self.plan.layout.second_memory else { return ("0", address) };
        if self.random.percent(60) {
            return ("0", address);
        }
        if at == Type::I32 {
            return (SECOND_MEMORY, address);
        }
        let mut wide = format!("(i64.extend_i32_u {address})");
        if self.hazard() {
            let excess = self.random.pick(&[2 * i64::from(PAGE) + 1, 1 << 32, i64::MIN, -i64::from(PAGE)]);
            wide = format!("(i64.add {wide} (i64.const {excess}))");
        }
        (SECOND_MEMORY, wide)
    }

    pub fn load(&mut self, ty: Type, depth: u32) -> Option<String> {
        let access = self.pick_load(ty);
        Some(self.access(access, depth))
    }

    pub fn store(&mut self) -> Option<String> {
        let ty = self.ty();
        let access = self.pick_store(ty);
        let depth = self.random.within(0..=2);
        Some(self.access(access, depth))
    }

    /// A load from a constant address within a few bytes of the memory's end.
    pub fn marginal_load(&mut self) -> String {
        let ty = self.ty();
        let access = self.pick_load(ty);
        let target = self.plan.layout.end() - access.bytes + self.random.pick(&[0, 1, 1, access.bytes]);
        let offset = self.random.pick(&[0, 0, 4, target]);
        access.text("", offset, &format!("(i32.const {})", target - offset), 0, &self.constant(ty))
    }

    /// A sum that is often just below zero, so that it is in bounds only if its offset wraps too.
    pub fn wrapping_address(&mut self) -> Address {
        let shortfall = self.random.pick(&[1, 8, 16, PAGE]);
        let code = plus(&self.leaf(Type::I32), shortfall.wrapping_neg());
        Address { code, offset: shortfall + self.random.pick(&[0, 4]) }
    }

    pub fn wrapping_load(&mut self) -> String {
        let ty = self.ty();
        let access = self.pick_load(ty);
        let Address { code, offset } = self.wrapping_address();
        access.text("", offset, &code, 0, &self.constant(ty))
    }

    /// A store and a load of the same bytes, round code that may or may not change them.
    pub fn store_and_reload(&mut self) -> Option<String> {
        const GAP: u32 = 16;
        let ty = self.random.pick(&[Type::I32, Type::I64]);
        let result = self.assignable(ty)?;
        let name = self.local("t", Type::I32);
        let Address { code, offset } = self.address(GAP + ty.bits() / 8);
        let place = format!("(local.get {name})");
        let store =
            |body: &mut Self, at: &str| format!("({ty}.store offset={offset} {at} {})", body.leaf(ty));
        let first = store(self, &place);
        let between = if self.random.percent(50) {
            self.statements()
        } else {
            let either = self.there_or_further(&place, GAP);
            store(self, &either)
        };
        let reload = format!("({ty}.add (local.get {result}) ({ty}.load offset={offset} {place}))");
        Some(format!("(local.set {name} {code}) {first} {between} (local.set {result} {reload})"))
    }

    /// A load that would often trap if it were moved out of its branch.
    pub fn guarded_load(&mut self, ty: Type, depth: u32) -> Option<String> {
        let name = &self.random.any(self.variables.iter().filter(|v| v.ty == Type::I32))?.name;
        let address = format!("(local.get {name})");
        let load = format!("({ty}.load offset={} {address})", self.plan.layout.window);
        let other = self.expression(ty, depth);
        Some(format!("(if (result {ty}) (i32.lt_u {address} (i32.const 64)) (then {load}) (else {other}))"))
    }

    /// `*p = *p op x`, where the two accesses may differ in width and `x` may write memory.
    pub fn update_in_place(&mut self) -> Option<String> {
        let ty = self.random.pick(&[Type::I32, Type::I32, Type::I64]);
        let load = self.pick_load(ty);
        let store = self.pick_store(ty);
        let Address { code, offset } = self.address(load.bytes.max(store.bytes));
        let name = self.local("t", Type::I32);
        let mut operands =
            [load.text("", offset, &format!("(local.get {name})"), 0, ""), self.expression(ty, 1)];
        if self.random.percent(25) {
            operands.reverse();
        }
        let operator = self.random.pick(&["add", "add", "sub", "and", "or", "xor", "shl"]);
        let value = format!("({ty}.{operator} {})", operands.join(" "));
        Some(store.text("", offset, &format!("(local.tee {name} {code})"), 0, &value))
    }

    /// A loop as in `memcmp` or `memchr`, often over bytes that have just been made to keep it going.
    pub fn byte_scan(&mut self) -> Option<String> {
        const LEN: u32 = 64;
        let result = self.assignable(Type::I32)?;
        let [a, b, left] = ["a", "b", "left"].map(|prefix| self.local(prefix, Type::I32));
        let head = self.name("scan");
        let exit = self.name("exit");
        let first = self.bulk_address(LEN);
        let second = self.bulk_address(LEN);
        let count = self.masked(LEN - 1);
        let byte = |pointer: &str| format!("(i32.load8_u (local.get {pointer}))");
        let (bulk_operator, stop) = if self.random.percent(50) {
            ("memory.copy", format!("(i32.ne {} {})", byte(&a), byte(&b)))
        } else {
            ("memory.fill", format!("(i32.eq {} (i32.const {}))", byte(&a), self.random.pick(&[0, 0, 200])))
        };
        let mut preparation = String::new();
        if self.plan.features.bulk_memory() {
            preparation =
                format!("({bulk_operator} (local.get {a}) (local.get {b}) {})", self.masked(LEN - 1));
        }
        let step = |name: &str, by: i32| format!("(i32.add (local.get {name}) (i32.const {by}))");
        self.cost += self.trips * LEN;
        Some(format!(
            "(local.set {a} {first}) (local.set {b} {second})
             (local.set {left} (i32.add {count} (i32.const 1)))
             {preparation}
             (block {exit} (loop {head}
               (br_if {exit} {stop}) (local.set {a} {}) (local.set {b} {})
               (br_if {head} (local.tee {left} {}))))
             (local.set {result}
               (i32.xor (local.get {result}) (i32.add (local.get {a}) (local.get {left}))))",
            step(&a, 1),
            step(&b, 1),
            step(&left, -1),
        ))
    }

    pub fn bulk_memory(&mut self) -> Option<String> {
        if !self.plan.features.bulk_memory() {
            return None;
        }
        if self.plan.layout.has_passive_data && self.random.percent(10) {
            return Some(self.use_passive_data());
        }
        let (bytes, len) = self.bulk_length(MAX_ACCESS_BYTES);
        let to = self.bulk_address(bytes);
        if self.random.percent(33) {
            return Some(format!("(memory.fill {to} {} {len})", self.expression(Type::I32, 0)));
        }
        let from = self.bulk_address(bytes);
        let (memory, from) = self.either_memory(from);
        Some(format!("(memory.copy 0 {memory} {to} {from} {len})"))
    }

    fn use_passive_data(&mut self) -> String {
        if self.hazard() {
            return "(data.drop $passive)".into();
        }
        let (bytes, len) = self.bulk_length(SEGMENT_BYTES / 2);
        let to = self.bulk_address(bytes);
        format!("(memory.init $passive {to} {} {len})", self.masked(SEGMENT_BYTES / 2 - 1))
    }

    /// A bound that is at most `most`, and code for a length up to that bound.
    fn bulk_length(&mut self, most: u32) -> (u32, String) {
        if self.random.percent(35) {
            let mask = (1 << most.ilog2()) - 1;
            return (mask, self.masked(mask));
        }
        let bytes = if self.random.percent(50) {
            self.random.pick(&[0, 1, 4, 8, 16])
        } else {
            self.random.within(0..=most)
        };
        (bytes, format!("(i32.const {bytes})"))
    }
}

/// `value + addend`, in one of the ways to write that.
fn plus(value: &str, addend: u32) -> String {
    match addend as i32 {
        0 => value.into(),
        small @ -16..0 if small % 8 == 0 => format!("(i32.sub {value} (i32.const {}))", -small),
        addend => format!("(i32.add {value} (i32.const {addend}))"),
    }
}
