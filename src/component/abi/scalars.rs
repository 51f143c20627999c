//! Passing the values that take one core value.

use anyhow::Result;

use super::code::Code;
use super::transfer::Route;
use super::{Abi, Instance, Trap};
use crate::component::types::Scalar;

const SURROGATES: std::ops::Range<u32> = 0xd800..0xe000;

impl Abi<'_> {
    /// Replaces the sender's core value, on the stack, with the receiver's. `bytes` is its size in memory.
    ///
    /// A NaN keeps its bits, which is one of the choices that the specification allows.
    pub(super) fn convert(
        &mut self,
        code: &mut Code,
        route: Route,
        scalar: Scalar,
        bytes: u32,
    ) -> Result<()> {
        let (from, to) = (route.from.instance, route.to.instance);
        match scalar {
            Scalar::Bool => _ = code.constant(0).emit().i32_ne(),
            Scalar::Integer { signed: true } if bytes == 1 => _ = code.emit().i32_extend8_s(),
            Scalar::Integer { signed: true } if bytes == 2 => _ = code.emit().i32_extend16_s(),
            Scalar::Integer { signed: false } if bytes < 4 => keep_low_bits(code, 8 * bytes),
            Scalar::Integer { .. } | Scalar::Float => {}
            Scalar::Flags(count) => keep_low_bits(code, count),
            Scalar::Enum(cases) => {
                let case = code.pop_i32();
                code.get(case).constant(cases).emit().i32_ge_u();
                self.trap_if(code, Trap::InvalidDiscriminant);
                code.get(case);
            }
            Scalar::Char => {
                let point = code.pop_i32();
                code.get(point).constant(char::MAX.into()).emit().i32_gt_u();
                code.get(point).constant(SURROGATES.start).emit().i32_sub();
                code.constant(SURROGATES.len() as u32).emit().i32_lt_u().i32_or();
                self.trap_if(code, Trap::InvalidChar);
                code.get(point);
            }
            // The host has no table, and deals in reps.
            Scalar::Own(resource) => {
                if from != Instance::HOST {
                    self.on_handles(code, from, "remove_own", resource)?;
                }
                if to != Instance::HOST {
                    self.on_handles(code, to, "add_own", resource)?;
                }
            }
            Scalar::Borrow(resource) => {
                if from != Instance::HOST {
                    self.on_handles(code, from, "lend", resource)?;
                }
                if to != Instance::HOST && to != self.resources[resource].instance {
                    self.on_handles(code, to, "add_borrow", resource)?;
                }
            }
        }
        Ok(())
    }
}

fn keep_low_bits(code: &mut Code, count: u32) {
    code.constant(u32::MAX >> (32 - count)).emit().i32_and();
}
