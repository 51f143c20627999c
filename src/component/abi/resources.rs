//! The built-in functions on resources.

use anyhow::Result;
use wasm_encoder::{BlockType, ValType};

use super::code::Code;
use super::routines::Routines;
use super::{Abi, Instance, Lifted, Passing, Resource, Side};
use crate::component::types::{ResourceId, Type};
use crate::ir::FuncId;

impl Abi<'_> {
    pub fn resource_new(&mut self, instance: Instance, resource: ResourceId) -> Result<FuncId> {
        let mut code = Code::default();
        let rep = code.i32_param();
        self.check_may_leave(&mut code, instance)?;
        self.on_handles(code.get(rep), instance, "add_own", resource)?;
        self.merger.add_function(code.finish("resource.new".into(), &[ValType::I32]))
    }

    pub fn resource_rep(&mut self, instance: Instance, resource: ResourceId) -> Result<FuncId> {
        let mut code = Code::default();
        let handle = code.i32_param();
        self.on_handles(code.get(handle), instance, "rep", resource)?;
        self.merger.add_function(code.finish("resource.rep".into(), &[ValType::I32]))
    }

    pub fn resource_drop(&mut self, instance: Instance, resource: ResourceId) -> Result<FuncId> {
        let mut code = Code::default();
        let handle = code.i32_param();
        self.check_may_leave(&mut code, instance)?;
        self.on_handles(code.get(handle), instance, "remove", resource)?;
        let is_owned = code.pop_i32();
        let rep = code.pop_i32();
        code.get(is_owned).emit().if_(BlockType::Empty);
        let Resource { instance: definer, ref destructor } = self.resources[resource];
        if let Some(callee) = destructor.clone() {
            let rep_type = self.types.intern(Type::Integer { bytes: 4, signed: false });
            let ty = self.types.func(vec![rep_type], None);
            let lifted = Lifted { ty, callee, side: Side::of(definer), post_return: None };
            code.get(rep).call(self.adapter(
                "destructor",
                &lifted,
                Side::of(instance),
                Passing::Canonical,
            )?);
        } else {
            // Whether the resource has a destructor must not decide whether this traps.
            let entered = self.enter(&mut code, instance, definer)?;
            self.leave(&mut code, &entered)?;
        }
        code.emit().end();
        self.merger.add_function(code.finish("resource.drop".into(), &[]))
    }

    /// Calls a routine of an instance's handle table, on the handle or the rep that is on the stack.
    pub(super) fn on_handles(
        &mut self,
        code: &mut Code,
        instance: Instance,
        routine: &str,
        resource: ResourceId,
    ) -> Result<()> {
        code.constant(resource.as_u32() + 1).call(self.routine(Routines::Handles(instance), routine)?);
        Ok(())
    }
}
