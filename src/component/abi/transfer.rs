//! Passing a value of any type from one side of a call to the other.
//!
//! A value is either *flat*, in core values, or *stored* in memory. Each compound type gets a function for each way
//! in which it is passed, so the code is linear in the number of distinct types, however often they nest. The
//! optimizer inlines what is worth it. For `record { a: u8, b: string }`, from flat to stored:
//!
//! ```text
//! (func (param $a i32) (param $b i32) (param $b_len i32) (param $to i32)
//!   (i32.store8 (local.get $to) (i32.and (local.get $a) (i32.const 0xff)))
//!   (call $transfer_string (local.get $b) (local.get $b_len) (i32.add (local.get $to) (i32.const 4))))
//! ```

use anyhow::Result;
use rustc_hash::FxHashMap;
use wasm_encoder::{BlockType, ValType};

use super::code::{Address, Code, Local};
use super::routines::Routines;
use super::{Abi, Side, Trap};
use crate::component::types::{Field, Shape, TypeId};
use crate::ir::FuncId;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Route {
    pub from: Side,
    pub to: Side,
}

/// Where a value is. A pointer has been checked, for the whole of the value.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// At the start of these locals. In the payload of a variant, they may have wider types than its own.
    Flat(&'a [Local]),
    Stored(Address),
}

impl Source<'_> {
    /// What comes `values` core values later if it is flat, and `bytes` later if it is stored.
    fn skip(self, values: usize, bytes: u32) -> Self {
        match self {
            Source::Flat(locals) => Source::Flat(&locals[values..]),
            Source::Stored(address) => Source::Stored(address.plus(bytes)),
        }
    }

    /// Pushes its first core value, which takes `bytes` in memory.
    fn push(self, code: &mut Code, ty: ValType, bytes: u32) {
        match self {
            Source::Flat(locals) => _ = code.get(locals[0]).coerce(locals[0].ty, ty),
            Source::Stored(address) => code.load(address, ty, bytes),
        }
    }
}

/// Where a value is to go.
#[derive(Clone, Copy)]
pub enum Target {
    /// Flat, on the operand stack.
    Stack,
    Stored(Address),
}

impl Target {
    fn skip(self, bytes: u32) -> Target {
        match self {
            Target::Stack => Target::Stack,
            Target::Stored(address) => Target::Stored(address.plus(bytes)),
        }
    }

    /// Takes the core value that is on the stack.
    fn take(self, code: &mut Code, ty: ValType, bytes: u32) {
        if let Target::Stored(address) = self {
            let value = code.pop(&[ty])[0];
            code.store(address, value, bytes);
        }
    }
}

/// What one generated function does. It takes the source, and then the target's address if it has one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Transfer {
    route: Route,
    ty: TypeId,
    is_source_flat: bool,
    is_target_flat: bool,
}

impl Abi<'_> {
    fn transfer(
        &mut self,
        code: &mut Code,
        route: Route,
        ty: TypeId,
        source: Source,
        target: Target,
    ) -> Result<()> {
        if let Shape::Scalar(_) = self.types.layout(ty).shape {
            return self.transfer_in_line(code, route, ty, source, target);
        }
        match source {
            Source::Flat(locals) => {
                for (&local, &wanted) in locals.iter().zip(self.flat(ty)) {
                    code.get(local).coerce(local.ty, wanted);
                }
            }
            Source::Stored(address) => code.push_address(address),
        }
        if let Target::Stored(address) = target {
            code.push_address(address);
        }
        let (is_source_flat, is_target_flat) =
            (matches!(source, Source::Flat(_)), matches!(target, Target::Stack));
        code.call(self.transfer_function(Transfer { route, ty, is_source_flat, is_target_flat })?);
        Ok(())
    }

    /// The core values of a type that is part of a flat value. A type that is too long for that has none.
    fn flat(&self, ty: TypeId) -> &[ValType] {
        self.types.layout(ty).flat.as_deref().unwrap_or_default()
    }

    fn transfer_function(&mut self, transfer: Transfer) -> Result<FuncId> {
        if let Some(&func) = self.transfers.get(&transfer) {
            return Ok(func);
        }
        let Transfer { route, ty, is_source_flat, is_target_flat } = transfer;
        let mut code = Code::default();
        let params = code.params(if is_source_flat { self.flat(ty) } else { &[ValType::I32] });
        let source = if is_source_flat {
            Source::Flat(&params)
        } else {
            Source::Stored(Address::new(route.from.memory(), params[0]))
        };
        let (target, results) = if is_target_flat {
            (Target::Stack, self.flat(ty).to_vec())
        } else {
            (Target::Stored(Address::new(route.to.memory(), code.i32_param())), vec![])
        };
        self.transfer_in_line(&mut code, route, ty, source, target)?;
        let noun = match self.types.layout(ty).shape {
            Shape::Scalar(_) => "scalar",
            Shape::String => "string",
            Shape::List(_) | Shape::Array(..) => "list",
            Shape::Record(_) => "record",
            Shape::Variant { .. } => "variant",
        };
        let func = self.merger.add_function(code.finish(format!("transfer_{noun}"), &results))?;
        self.transfers.insert(transfer, func);
        Ok(func)
    }

    /// Passes the outermost level of a value here, and calls functions for its compound parts.
    pub(super) fn transfer_in_line(
        &mut self,
        code: &mut Code,
        route: Route,
        ty: TypeId,
        source: Source,
        target: Target,
    ) -> Result<()> {
        let layout = self.types.layout(ty).clone();
        match layout.shape {
            Shape::Scalar(scalar) => {
                let core = self.flat(ty)[0];
                source.push(code, core, layout.size);
                self.convert(code, route, scalar, layout.size)?;
                target.take(code, core, layout.size);
            }
            Shape::String | Shape::List(_) => {
                source.push(code, ValType::I32, 4);
                source.skip(1, 4).push(code, ValType::I32, 4);
                if let Shape::List(element) = layout.shape {
                    self.copy_list(code, route, element)?;
                } else {
                    code.constant(route.from.encoding as u32).call(self.transcoder(route.from, route.to)?);
                }
                target.skip(4).take(code, ValType::I32, 4);
                target.take(code, ValType::I32, 4);
            }
            Shape::Array(element, _) => {
                let (Source::Stored(from), Target::Stored(to)) = (source, target) else {
                    unreachable!("an array is too long to be flat")
                };
                let size = code.constant(layout.size).pop_i32();
                self.copy_elements(code, route, element, from, to, size)?;
            }
            Shape::Record(ref fields) => {
                let mut values = 0;
                for &Field { ty, offset } in fields {
                    self.transfer(code, route, ty, source.skip(values, offset), target.skip(offset))?;
                    values += self.flat(ty).len();
                }
            }
            Shape::Variant { discriminant_bytes, payload_offset, ref cases } => {
                source.push(code, ValType::I32, discriminant_bytes);
                let case = code.pop_i32();
                target.take(code.get(case), ValType::I32, discriminant_bytes);
                let (source, target) = (source.skip(1, payload_offset), target.skip(payload_offset));
                // What a payload leaves unused must be zero, as new locals are.
                let joined =
                    if let Target::Stack = target { code.locals(&self.flat(ty)[1..]) } else { vec![] };
                self.switch(code, case, cases, |abi, code, payload| {
                    abi.transfer(code, route, payload, source, target)?;
                    for (&local, &found) in joined.iter().zip(abi.flat(payload)).rev() {
                        code.coerce(found, local.ty).set(local);
                    }
                    Ok(())
                })?;
                code.get_all(&joined);
            }
        }
        Ok(())
    }

    /// Goes to an `arm` for the payload of the case whose number is in `case`. Cases with the same type share one.
    fn switch(
        &mut self,
        code: &mut Code,
        case: Local,
        cases: &[Option<TypeId>],
        mut arm: impl FnMut(&mut Self, &mut Code, TypeId) -> Result<()>,
    ) -> Result<()> {
        // From the inside out, there is a block for the trap, one for each arm, and one for the end.
        let mut payloads = vec![];
        let mut labels = FxHashMap::default();
        for &payload in cases.iter().flatten() {
            labels.entry(payload).or_insert_with(|| {
                payloads.push(payload);
                payloads.len() as u32
            });
        }
        let end = payloads.len() as u32 + 1;
        for _ in 0..=end {
            code.emit().block(BlockType::Empty);
        }
        let targets = cases.iter().map(|payload| payload.map_or(end, |payload| labels[&payload]));
        code.get(case).emit().br_table(targets, 0).end();
        self.trap(code, Trap::InvalidDiscriminant);
        for (label, payload) in (1..).zip(payloads) {
            code.emit().end();
            arm(self, code, payload)?;
            code.emit().br(end - label - 1);
        }
        code.emit().end();
        Ok(())
    }

    /// Replaces the sender's pointer and length, on the stack, with the receiver's.
    fn copy_list(&mut self, code: &mut Code, route: Route, element: TypeId) -> Result<()> {
        let layout = self.types.layout(element).clone();
        let len = code.pop_i32();
        let from = Address::new(route.from.memory(), code.pop_i32());
        code.get(from.base).get(len).constant(layout.size).constant(layout.align);
        let size = code.call(self.routine(Routines::Bounds(from.memory), "check_list")?).pop_i32();
        code.constant(0).constant(0).constant(layout.align).get(size).call(self.allocator(route.to)?);
        let to = Address::new(route.to.memory(), code.pop_i32());
        self.copy_elements(code, route, element, from, to, size)?;
        code.get(to.base).get(len);
        Ok(())
    }

    /// Passes elements that take `size` bytes in all.
    fn copy_elements(
        &mut self,
        code: &mut Code,
        route: Route,
        element: TypeId,
        from: Address,
        to: Address,
        size: Local,
    ) -> Result<()> {
        let layout = self.types.layout(element).clone();
        if layout.is_plain {
            code.push_address(to);
            code.push_address(from);
            code.get(size).emit().memory_copy(to.memory.as_u32(), from.memory.as_u32());
            return Ok(());
        }
        let done = code.local(ValType::I32);
        code.emit().loop_(BlockType::Empty);
        code.get(done).get(size).emit().i32_lt_u().if_(BlockType::Empty);
        let [from, to] = [from, to].map(|first| {
            code.get(first.base).get(done).emit().i32_add();
            Address { base: code.pop_i32(), ..first }
        });
        self.transfer(code, route, element, Source::Stored(from), Target::Stored(to))?;
        code.get(done).constant(layout.size).emit().i32_add();
        code.set(done).emit().br(1).end().end();
        Ok(())
    }
}
