//! Atomic accesses, waits and notifications. There is one thread and a wait has no time to wait, so each has
//! one right result.

use super::body::Body;
use super::memory::Address;
use crate::ir::Type;

/// The timeout of every wait. The reducer relies on it.
pub const NO_TIME: &str = "(i64.const 0)";

impl Body<'_> {
    /// A load or an update, which gives the old value.
    pub fn atomic_update(&mut self, ty: Type, depth: u32) -> Option<String> {
        if !self.plan.features.threads() || !ty.is_integer() {
            return None;
        }
        let bits = self.atomic_width(ty);
        let address = self.aligned_address(bits / 8);
        Some(self.atomic_read(ty, bits, address, depth))
    }

    /// A store, a fence, a wait or a notification.
    pub fn atomic_statement(&mut self) -> Option<String> {
        if !self.plan.features.threads() {
            return None;
        }
        let ty = self.random.pick(&[Type::I32, Type::I64]);
        match self.random.within(0..=4) {
            0 => Some("(atomic.fence)".into()),
            1 | 2 => {
                let address = self.aligned_address(ty.bits() / 8);
                Some(format!("{} {}", self.wait_or_notify(ty, address), self.consume(&[Type::I32])))
            }
            _ => {
                let bits = self.atomic_width(ty);
                let address = self.aligned_address(bits / 8);
                let width = if bits == ty.bits() { String::new() } else { bits.to_string() };
                let place = self.atomic_place(address);
                Some(format!("({ty}.atomic.store{width} {place} {})", self.expression(ty, 1)))
            }
        }
    }

    /// An access that often has several reasons to trap at once: its alignment, the memory's bounds, and a
    /// wait on a memory that is not shared.
    pub fn marginal_atomic(&mut self) -> String {
        let ty = self.random.pick(&[Type::I32, Type::I64]);
        let address = self.wrapping_address();
        if self.random.percent(60) {
            return self.wait_or_notify(ty, address);
        }
        let bits = self.atomic_width(ty);
        self.atomic_read(ty, bits, address, 0)
    }

    fn atomic_width(&mut self, ty: Type) -> u32 {
        self.random.pick(&[8, 16, 32, ty.bits()])
    }

    fn aligned_address(&mut self, bytes: u32) -> Address {
        let Address { code, offset } = self.address(bytes);
        if self.hazard() {
            return Address { code, offset };
        }
        Address { code: format!("(i32.and {code} (i32.const -{bytes}))"), offset: offset / bytes * bytes }
    }

    /// The immediates and the first operand of an access at `address`.
    fn atomic_place(&mut self, address: Address) -> String {
        let (memory, code) = self.either_memory(address.code);
        format!("{memory} offset={} {code}", address.offset)
    }

    fn atomic_read(&mut self, ty: Type, bits: u32, address: Address, depth: u32) -> String {
        let (width, sign) = if bits == ty.bits() { (String::new(), "") } else { (bits.to_string(), "_u") };
        let place = self.atomic_place(address);
        if self.random.percent(20) {
            return format!("({ty}.atomic.load{width}{sign} {place})");
        }
        let operator = self.random.pick(&["add", "sub", "and", "or", "xor", "xchg", "cmpxchg"]);
        let arity = if operator == "cmpxchg" { 2 } else { 1 };
        let operands = self.expressions(&vec![ty; arity], depth).join(" ");
        format!("({ty}.atomic.rmw{width}.{operator}{sign} {place} {operands})")
    }

    /// Either gives an `i32`. A wait is for a value of type `ty`.
    fn wait_or_notify(&mut self, ty: Type, address: Address) -> String {
        let place = self.atomic_place(address);
        let may_wait = self.plan.layout.is_shared || self.hazard();
        if !may_wait || self.random.percent(30) {
            return format!("(memory.atomic.notify {place} {})", self.leaf(Type::I32));
        }
        // Much of the memory is zero, so this often matches.
        let expected = if self.random.percent(50) { format!("({ty}.const 0)") } else { self.leaf(ty) };
        format!("(memory.atomic.wait{} {place} {expected} {NO_TIME})", ty.bits())
    }
}
