//! Segments and constant expressions.
//!
//! The active segments of all modules go to the same few slots and bytes, so they overwrite each other. An
//! offset or an item that reads an imported global makes a compiler apply its segment at run time.

use super::entities::{Global, Memory, TABLE_LEN, Table};
use super::module::Module;
use super::types::{FuncRef, Null, ValueType};
use crate::ir::Type;
use crate::runtime::abi::PAGE_SIZE;
use crate::testing::fuzz::case::literal;
use crate::testing::fuzz::script::string_literal;
use crate::testing::fuzz::sexp::spaced;

/// How many items or bytes a passive segment has.
pub const PASSIVE_LEN: u32 = 2;

/// A constant expression whose value is an index into every table.
pub struct Offset {
    pub code: String,
    pub value: u32,
}

impl Module<'_> {
    /// The globals that a constant expression may read.
    fn constant_globals(&self) -> Vec<Global> {
        let may_read_own = self.plan.features.gc();
        let is_readable = |global: &&Global| !global.is_mutable && (global.is_imported || may_read_own);
        self.scope.globals.iter().filter(is_readable).cloned().collect()
    }

    pub fn offset(&mut self, ty: Type) -> Offset {
        let value = self.random.within(0..=TABLE_LEN - 1);
        let mut globals = self.constant_globals();
        globals.retain(|global| global.ty == ValueType::Number(ty));
        let Some(Global { name, small_value: Some(base), .. }) = self.random.any(globals) else {
            return Offset { code: format!("({ty}.const {value})"), value };
        };
        match self.random.within(0..=3) {
            0 => Offset { code: format!("({ty}.const {value})"), value },
            1 if self.plan.features.extended_const() => {
                let excess = i64::from(base) - i64::from(value);
                Offset { code: format!("({ty}.sub (global.get {name}) ({ty}.const {excess}))"), value }
            }
            _ => Offset { code: format!("(global.get {name})"), value: base },
        }
    }

    pub fn constant_expression(&mut self, ty: ValueType) -> String {
        self.global_or_literal(ty, self.constant_globals())
    }

    /// Tables come before a module's own globals, so only imported ones are in reach.
    pub fn table_initializer(&mut self, element: FuncRef) -> String {
        let mut globals = self.constant_globals();
        globals.retain(|global| global.is_imported);
        self.global_or_literal(ValueType::Func(element), globals)
    }

    fn global_or_literal(&mut self, ty: ValueType, globals: Vec<Global>) -> String {
        if let Some(global) = self.random.any(globals.iter().filter(|global| global.ty.fits(ty)))
            && self.random.percent(50)
        {
            return format!("(global.get {})", global.name);
        }
        let Literal { code, function } = self.literal(ty);
        self.declared.extend(function);
        code
    }

    pub fn literal(&mut self, ty: ValueType) -> Literal {
        let features = self.plan.features;
        let is_precise = self.random.percent(30);
        let heap = match ty {
            ValueType::Number(ty) => {
                return Literal { code: literal(self.random.constant(ty)).to_string(), function: None };
            }
            ValueType::Func(reference) if reference.null != Null::Possible || self.random.percent(65) => {
                let name = self.function(reference.signature);
                return Literal { code: format!("(ref.func {name})"), function: Some(name) };
            }
            ValueType::Func(_) if is_precise && features.gc() => "nofunc",
            ValueType::Func(FuncRef { signature, is_typed: true, .. }) => &signature.to_string(),
            ValueType::Func(_) => "func",
            ValueType::Extern if is_precise && features.gc() => "noextern",
            ValueType::Extern => "extern",
            ValueType::Exn if is_precise => "noexn",
            ValueType::Exn => "exn",
            ValueType::NoFunc => "nofunc",
            ValueType::NoExtern => "noextern",
            ValueType::NoExn => "noexn",
        };
        Literal { code: format!("(ref.null {heap})"), function: None }
    }

    /// The type and the items of an element segment.
    fn items(&mut self, element: FuncRef, len: u32) -> String {
        let is_plain = !element.is_typed && element.null != Null::Excluded;
        let mut items = vec![];
        if is_plain && (!self.plan.features.reference_types() || self.random.percent(50)) {
            for _ in 0..len {
                items.push(self.function(element.signature));
            }
            self.declared.extend_from_slice(&items);
            return format!("func {}", spaced(items));
        }
        for _ in 0..len {
            items.push(self.constant_expression(ValueType::Func(element)));
        }
        format!("{element} {}", spaced(items))
    }

    /// Adds an active segment for `len` slots, often after one whose functions would be wrong there.
    fn set_slots(&mut self, table: &Table, offset: &str, len: u32) {
        let mut elements = vec![table.element];
        if self.random.percent(30) {
            let mut overwritten = table.element;
            if !overwritten.is_typed {
                overwritten.signature = self.random.pick(&self.plan.types.elements).signature;
            }
            if overwritten.null == Null::Avoided {
                overwritten.null = Null::Possible;
            }
            elements.insert(0, overwritten);
        }
        if self.hazard() {
            elements.reverse();
        }
        for element in elements {
            let items = self.items(element, len);
            self.fields.push(format!("(elem (table {}) (offset {offset}) {items})", table.name));
        }
    }

    pub fn fill(&mut self, table: &Table) {
        self.set_slots(table, &format!("({}.const 0)", table.index), TABLE_LEN);
    }

    fn set_bytes(&mut self, memory: &Memory, offset: &str) {
        let len = self.random.within(0..=12) as usize;
        // Zeros must be written too, where they follow another segment or go to an imported memory.
        let bytes = if self.random.percent(30) { vec![0; len] } else { self.random.bytes(len) };
        let bytes = string_literal(&bytes);
        self.fields.push(format!("(data (memory {}) (offset {offset}) {bytes})", memory.name));
    }

    pub fn add_segments(&mut self) {
        for _ in 0..self.random.pick(&[0, 1, 2, 3]) {
            if let Some(table) = self.random.any(&self.scope.tables).cloned() {
                let offset = self.offset(table.index);
                let len = self.random.within(0..=TABLE_LEN - offset.value);
                self.set_slots(&table, &offset.code, len);
            }
        }
        for _ in 0..self.random.pick(&[0, 1, 2, 4]) {
            if let Some(memory) = self.random.any(&self.scope.memories).cloned() {
                let offset = self.offset(memory.index);
                self.set_bytes(&memory, &offset.code);
            }
        }
        if self.plan.features.bulk_memory() && self.random.percent(30) {
            self.add_passive_segments();
        }
    }

    fn add_passive_segments(&mut self) {
        if let Some(table) = self.random.any(&self.scope.tables) {
            let element = table.element;
            let name = self.name("elem");
            let items = self.items(element, PASSIVE_LEN);
            self.fields.push(format!("(elem {name} {items})"));
            self.passive_elements.push((name, ValueType::Func(element)));
        }
        let name = self.name("data");
        let bytes = string_literal(&self.random.bytes(PASSIVE_LEN as usize));
        self.fields.push(format!("(data {name} {bytes})"));
        self.passive_data.push(name);
    }

    /// Adds a segment that traps, and then more that must not be applied. Returns whether it could.
    pub fn add_segment_out_of_bounds(&mut self) -> bool {
        if let Some(table) = self.random.any(&self.scope.tables).cloned()
            && self.random.percent(60)
        {
            // It is longer than the table can grow.
            self.set_slots(&table, &format!("({}.const {})", table.index, TABLE_LEN - 1), TABLE_LEN);
        } else if let Some(memory) = self.random.any(&self.scope.memories).cloned() {
            self.set_bytes(&memory, &format!("({}.const {})", memory.index, 4 * PAGE_SIZE));
        } else {
            return false;
        }
        self.add_segments();
        true
    }
}

/// An instruction without operands that gives a value.
pub struct Literal {
    pub code: String,
    /// The function that it refers to, if any.
    pub function: Option<String>,
}
