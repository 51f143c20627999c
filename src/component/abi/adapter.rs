//! Calls between instances.
//!
//! The specification lifts all the arguments and then lowers them, whereas an adapter passes one at a time. Only
//! `realloc` runs in between, which cannot leave its instance, and a trap ends the instance. So all that can
//! differ is which of two traps comes first.

use std::iter;

use anyhow::Result;
use wasm_encoder::{BlockType, Catch, ValType};

use super::code::{Address, Code, Local};
use super::routines::Routines;
use super::transfer::{Route, Source, Target};
use super::{Abi, Callee, Instance, Lifted, Side, Trap};
use crate::component::types::{MAX_FLAT_PARAMS, MAX_FLAT_RESULTS, TypeId};
use crate::ir::{FuncId, MemoryId};

/// How the caller of an adapter passes its arguments, and takes its results.
#[derive(Clone, Copy)]
pub enum Passing {
    /// As for `canon lower`: as core values where they are few, and otherwise by a pointer.
    Canonical,
    /// By a pointer each, whatever the type.
    Pointers,
}

/// The parameters of an adapter.
struct Frame {
    /// The flattened arguments, or a pointer to them.
    arguments: Vec<Local>,
    are_arguments_flat: bool,
    /// Where the results go, unless the adapter returns them.
    results_pointer: Option<Local>,
}

impl Abi<'_> {
    /// The core function by which `caller` calls `lifted`.
    pub fn adapter(&mut self, name: &str, lifted: &Lifted, caller: Side, passing: Passing) -> Result<FuncId> {
        let (flat_params, flat_results) = match passing {
            Passing::Canonical => (
                self.types.flat_within(lifted.ty.params, MAX_FLAT_PARAMS),
                self.types.flat_within(lifted.ty.results, MAX_FLAT_RESULTS),
            ),
            Passing::Pointers => (None, None),
        };
        let mut code = Code::default();
        let frame = Frame {
            arguments: code.params(flat_params.unwrap_or(&[ValType::I32])),
            are_arguments_flat: flat_params.is_some(),
            results_pointer: if flat_results.is_some() { None } else { Some(code.i32_param()) },
        };
        let results = flat_results.unwrap_or_default().to_vec();

        self.check_may_leave(&mut code, caller.instance)?;
        let entered = self.enter(&mut code, caller.instance, lifted.side.instance)?;
        // One that reaches the host is a trap in any case.
        let stops_exceptions = self.has_exceptions && caller.instance != Instance::HOST;
        if stops_exceptions {
            code.emit().block(BlockType::Empty).try_table(BlockType::Empty, [Catch::All { label: 0 }]);
        }
        self.call_lifted(&mut code, lifted, caller, &frame)?;
        self.leave(&mut code, &entered)?;
        if stops_exceptions {
            code.emit().return_().end().end();
            self.trap(&mut code, Trap::UncaughtException);
        }
        self.merger.add_function(code.finish(name.into(), &results))
    }

    /// Leaves the caller's flat results on the stack.
    fn call_lifted(&mut self, code: &mut Code, lifted: &Lifted, caller: Side, frame: &Frame) -> Result<()> {
        let callee = lifted.side;
        let has_borrow = self.types.layout(lifted.ty.params).has_borrow;
        let lends = has_borrow && caller.instance != Instance::HOST;
        let borrows = has_borrow && callee.instance != Instance::HOST;
        let mut outer_loans = None;
        if lends {
            let begin = self.routine(Routines::Handles(caller.instance), "begin_loans")?;
            outer_loans = Some(code.call(begin).pop_i32());
        }
        if borrows {
            code.call(self.routine(Routines::Handles(callee.instance), "begin_borrows")?);
        }
        // If the host calls its own function, through an export, the arguments are in its memory.
        if callee.instance == Instance::HOST && caller.instance != Instance::HOST {
            code.call(self.routine(Routines::Exchange, "reset")?);
        }

        let params =
            self.pass_arguments(code, lifted.ty.params, Route { from: caller, to: callee }, frame)?;
        let flat_results = self.types.flat_within(lifted.ty.results, MAX_FLAT_RESULTS);
        let core_results = flat_results.unwrap_or(&[ValType::I32]).to_vec();
        let func = match &lifted.callee {
            Callee::Core(func) => *func,
            Callee::Import { module, name } => {
                self.merger.import(module, name, wasm_encoder::FuncType::new(params, core_results.clone()))
            }
        };
        let returned = code.call(func).pop(&core_results);
        if borrows {
            code.call(self.routine(Routines::Handles(callee.instance), "end_borrows")?);
        }
        self.pass_results(code, lifted.ty.results, Route { from: callee, to: caller }, &returned, frame)?;

        if let Some(post_return) = lifted.post_return {
            let may_leave = self.flag(callee.instance, "may_leave")?.as_u32();
            code.constant(0).emit().global_set(may_leave);
            code.get_all(&returned).call(post_return);
            code.constant(1).emit().global_set(may_leave);
        }
        if let Some(outer_loans) = outer_loans {
            code.get(outer_loans).call(self.routine(Routines::Handles(caller.instance), "end_loans")?);
        }
        Ok(())
    }

    /// Pushes the callee's arguments, and returns their types.
    fn pass_arguments(
        &mut self,
        code: &mut Code,
        ty: TypeId,
        route: Route,
        frame: &Frame,
    ) -> Result<Vec<ValType>> {
        let source = if frame.are_arguments_flat {
            Source::Flat(&frame.arguments)
        } else {
            Source::Stored(self.checked(code, route.from.memory(), frame.arguments[0], ty)?)
        };
        let layout = self.types.layout(ty).clone();
        if let Some(flat) = &layout.flat {
            self.transfer_in_line(code, route, ty, source, Target::Stack)?;
            return Ok(flat.clone());
        }
        code.constant(0).constant(0).constant(layout.align).constant(layout.size);
        let block = code.call(self.allocator(route.to)?).pop_i32();
        self.transfer_in_line(
            code,
            route,
            ty,
            source,
            Target::Stored(Address::new(route.to.memory(), block)),
        )?;
        code.get(block);
        Ok(vec![ValType::I32])
    }

    fn pass_results(
        &mut self,
        code: &mut Code,
        ty: TypeId,
        route: Route,
        returned: &[Local],
        frame: &Frame,
    ) -> Result<()> {
        let source = match self.types.flat_within(ty, MAX_FLAT_RESULTS) {
            Some(_) => Source::Flat(returned),
            None => Source::Stored(self.checked(code, route.from.memory(), returned[0], ty)?),
        };
        let target = match frame.results_pointer {
            Some(pointer) => Target::Stored(self.checked(code, route.to.memory(), pointer, ty)?),
            None => Target::Stack,
        };
        self.transfer_in_line(code, route, ty, source, target)
    }

    /// Checks that `pointer` can point at a `ty`.
    fn checked(&mut self, code: &mut Code, memory: MemoryId, pointer: Local, ty: TypeId) -> Result<Address> {
        let layout = self.types.layout(ty);
        code.get(pointer).constant(layout.size).constant(layout.align);
        code.call(self.routine(Routines::Bounds(memory), "check_block")?);
        Ok(Address::new(memory, pointer))
    }

    pub(super) fn check_may_leave(&mut self, code: &mut Code, instance: Instance) -> Result<()> {
        if instance != Instance::HOST {
            code.emit().global_get(self.flag(instance, "may_leave")?.as_u32()).i32_eqz();
            self.trap_if(code, Trap::CannotLeave);
        }
        Ok(())
    }

    /// Enters `callee` and the instances around it, apart from those that `caller` is in too, and returns them.
    pub(super) fn enter(
        &mut self,
        code: &mut Code,
        caller: Instance,
        callee: Instance,
    ) -> Result<Vec<Instance>> {
        let with_ancestors = |instance| iter::successors(Some(instance), |&inner| self.parents[inner]);
        let shared: Vec<Instance> = with_ancestors(caller).chain([Instance::HOST]).collect();
        let entered: Vec<Instance> =
            with_ancestors(callee).take_while(|outer| !shared.contains(outer)).collect();
        for &instance in &entered {
            let may_enter = self.flag(instance, "may_enter")?.as_u32();
            code.emit().global_get(may_enter).i32_eqz();
            self.trap_if(code, Trap::CannotEnter);
            code.constant(0).emit().global_set(may_enter);
        }
        Ok(entered)
    }

    pub(super) fn leave(&mut self, code: &mut Code, entered: &[Instance]) -> Result<()> {
        for &instance in entered {
            code.constant(1).emit().global_set(self.flag(instance, "may_enter")?.as_u32());
        }
        Ok(())
    }
}
