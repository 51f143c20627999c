//! The expressions of a linked case: where values come from, and the ways to call a function.

use super::body::{Body, I32};
use super::entities::{Memory, TABLE_LEN, Table};
use super::module::Module;
use super::segments::Literal;
use super::types::{FuncRef, Null, SignatureId, ValueType};
use crate::ir::Type;

impl Body<'_, '_> {
    /// An expression that fits `ty`, with operands up to `depth` levels below it.
    pub fn value(&mut self, ty: ValueType, depth: u32) -> String {
        loop {
            let code = match self.module.random.within(0..=if depth == 0 { 4 } else { 10 }) {
                0 | 1 => Some(self.literal(ty)),
                2 | 3 => self.param(ty),
                4..=6 => self.state(ty),
                7 | 8 => self.result_of_call(ty, depth - 1),
                9 => Some(self.choice(ty, depth - 1)),
                _ => self.operation(ty, depth - 1),
            };
            if let Some(code) = code {
                return code;
            }
        }
    }

    pub fn values(&mut self, types: &[ValueType], depth: u32) -> String {
        Vec::from_iter(types.iter().map(|&ty| self.value(ty, depth))).join(" ")
    }

    pub fn condition(&mut self) -> String {
        format!("(i32.and {} (i32.const 1))", self.value(I32, 0))
    }

    fn literal(&mut self, ty: ValueType) -> String {
        let Literal { code, function } = self.module.literal(ty);
        self.module.referenced.extend(function);
        code
    }

    fn param(&mut self, ty: ValueType) -> Option<String> {
        let param = self.module.random.any(self.params.iter().filter(|param| param.ty.fits(ty)))?;
        Some(format!("(local.get {})", param.name))
    }

    /// A read of a global, a table or a memory.
    pub fn state(&mut self, ty: ValueType) -> Option<String> {
        let Module { random, scope, .. } = &mut *self.module;
        if random.percent(50) {
            let global = random.any(scope.globals.iter().filter(|global| global.ty.fits(ty)))?;
            return Some(format!("(global.get {})", global.name));
        }
        let ValueType::Number(number) = ty else {
            let table = self.accessed_table(|element| element.fits(ty))?;
            return Some(format!("(table.get {} {})", table.name, self.slot(&table)));
        };
        let has_table_size = self.module.plan.features.reference_types();
        match self.module.random.within(0..=5) {
            0 if has_table_size => {
                let table = self.accessed_table(|_| true).filter(|table| table.index == number)?;
                Some(format!("(table.size {})", table.name))
            }
            1 => {
                let memory = self.memory().filter(|memory| memory.index == number)?;
                Some(format!("(memory.size {})", memory.name))
            }
            _ => {
                let memory = self.memory()?;
                Some(format!("({number}.load {} {})", memory.name, self.address(&memory)))
            }
        }
    }

    fn choice(&mut self, ty: ValueType, depth: u32) -> String {
        let first = self.value(ty, depth);
        let second = self.value(ty, depth);
        let condition = self.condition();
        if self.module.plan.features.reference_types() && self.module.random.percent(50) {
            return format!("(select (result {ty}) {first} {second} {condition})");
        }
        format!("(if (result {ty}) {condition} (then {first}) (else {second}))")
    }

    fn operation(&mut self, ty: ValueType, depth: u32) -> Option<String> {
        match ty {
            ValueType::Number(number) if number.is_integer() => {
                Some(format!("({number}.add {})", self.values(&[ty, ty], depth)))
            }
            ValueType::Func(reference) if self.module.plan.features.function_references() => {
                let null = if self.module.hazard() { Null::Possible } else { Null::Avoided };
                let operand = self.value(ValueType::Func(FuncRef { null, ..reference }), depth);
                Some(format!("(ref.as_non_null {operand})"))
            }
            ValueType::Exn => {
                let attempt = format!("(try_table (catch_all_ref 0) {})", self.throw_new()?);
                Some(format!("(block (result exnref) {attempt} (unreachable))"))
            }
            _ => None,
        }
    }

    pub fn throw_new(&mut self) -> Option<String> {
        let tag = self.module.random.any(&self.module.scope.tags)?.clone();
        Some(format!("(throw {} {})", tag.name, self.values(&tag.payload, 0)))
    }

    /// A table that code may read and write, and whose type of element `suits`.
    pub fn accessed_table(&mut self, suits: impl Fn(ValueType) -> bool) -> Option<Table> {
        let tables = self.module.scope.tables.iter();
        let fitting = tables.filter(|table| table.is_accessed && suits(ValueType::Func(table.element)));
        self.module.random.any(fitting).cloned()
    }

    pub fn memory(&mut self) -> Option<Memory> {
        self.module.random.any(&self.module.scope.memories).cloned()
    }

    pub fn slot(&mut self, table: &Table) -> String {
        let mask = if self.module.hazard() { 2 * TABLE_LEN - 1 } else { TABLE_LEN - 1 };
        self.index(table.index, mask)
    }

    /// An address among the bytes that segments write.
    pub fn address(&mut self, memory: &Memory) -> String {
        // With this bit it is in the second page, which may or may not have been added.
        let page_bit = if self.module.hazard() { 1 << 16 } else { 0 };
        self.index(memory.index, page_bit | 0b1100)
    }

    /// An integer of type `ty` with no bits but those of `mask`.
    fn index(&mut self, ty: Type, mask: u32) -> String {
        if !self.params.iter().any(|param| param.ty == I32) || self.module.random.percent(60) {
            return format!("({ty}.const {})", self.module.random.within(0..=u32::MAX) & mask);
        }
        let masked = format!("(i32.and {} (i32.const {mask}))", self.param(I32).expect("there is one"));
        if ty == Type::I32 { masked } else { format!("(i64.extend_i32_u {masked})") }
    }

    /// A signature that this function may call, and whose results fit `wanted`.
    pub fn callable_giving(&mut self, wanted: &[ValueType]) -> Option<SignatureId> {
        let signatures = &self.module.plan.types.signatures;
        let fitting = self.callable.iter().filter(|&&id| all_fit(&signatures[id].results, wanted));
        self.module.random.any(fitting).copied()
    }

    fn result_of_call(&mut self, ty: ValueType, depth: u32) -> Option<String> {
        let signature = self.callable_giving(&[ty])?;
        Some(self.call(signature, depth))
    }

    pub fn arguments(&mut self, signature: SignatureId, depth: u32) -> String {
        self.values(&self.module.plan.types.signatures[signature].params, depth)
    }

    /// A call of some function that has `signature`: direct, through a table, or through a reference.
    pub fn call(&mut self, signature: SignatureId, depth: u32) -> String {
        let features = self.module.plan.features;
        let arguments = self.arguments(signature, depth);
        let loosest = if self.module.hazard() { Null::Possible } else { Null::Avoided };
        let is_safe = |table: &&Table| table.element.signature == signature && table.element.null <= loosest;
        let table = self.module.random.any(self.module.scope.tables.iter().filter(is_safe)).cloned();
        if let Some(table) = table
            && self.module.random.percent(40)
        {
            let slot = self.slot(&table);
            return format!("(call_indirect {} (type {signature}) {arguments} {slot})", table.name);
        }
        if features.reference_types() && self.module.random.percent(30) {
            let is_typed = features.function_references() && self.module.random.percent(70);
            let reference = FuncRef { signature, is_typed, null: loosest };
            let callee = self.value(ValueType::Func(reference), depth);
            return self.call_reference(reference, &arguments, &callee);
        }
        format!("(call {} {arguments})", self.module.function(signature))
    }

    pub fn call_reference(&mut self, reference: FuncRef, arguments: &str, callee: &str) -> String {
        let signature = reference.signature;
        if reference.is_typed {
            return format!("(call_ref {signature} {arguments} {callee})");
        }
        // The slot is set last, since the arguments may use it too.
        let table = self.module.scratch_table();
        let slot = format!("(block (result i32) (table.set {table} (i32.const 0) {callee}) (i32.const 0))");
        format!("(call_indirect {table} (type {signature}) {arguments} {slot})")
    }
}

fn all_fit(types: &[ValueType], wanted: &[ValueType]) -> bool {
    types.len() == wanted.len() && types.iter().zip(wanted).all(|(ty, &wanted)| ty.fits(wanted))
}
