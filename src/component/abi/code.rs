//! Writing the body of a generated function.

use wasm_encoder::{FuncType, Function, InstructionSink, MemArg, MemArgTarget, ValType};

use crate::component::merge::Generated;
use crate::ir::{FuncId, MemoryId};

#[derive(Clone, Copy)]
pub struct Local {
    pub index: u32,
    pub ty: ValType,
}

/// A place in a memory: what a local holds, plus a constant.
#[derive(Clone, Copy)]
pub struct Address {
    pub memory: MemoryId,
    pub base: Local,
    pub offset: u32,
}

impl Address {
    pub fn new(memory: MemoryId, base: Local) -> Address {
        Address { memory, base, offset: 0 }
    }

    pub fn plus(self, offset: u32) -> Address {
        Address { offset: self.offset.saturating_add(offset), ..self }
    }

    fn immediate(self) -> MemArg {
        let target = MemArgTarget::Memory(self.memory.as_u32());
        MemArg { offset: self.offset.into(), align: 0, target, ordering: None }
    }
}

#[derive(Default)]
pub struct Code {
    /// The parameters come first.
    locals: Vec<ValType>,
    param_count: usize,
    instructions: Vec<u8>,
}

impl Code {
    /// Adds parameters. They must come before any other local.
    pub fn params(&mut self, types: &[ValType]) -> Vec<Local> {
        assert_eq!(self.param_count, self.locals.len());
        self.param_count += types.len();
        self.locals(types)
    }

    pub fn i32_param(&mut self) -> Local {
        self.params(&[ValType::I32])[0]
    }

    pub fn locals(&mut self, types: &[ValType]) -> Vec<Local> {
        types.iter().map(|&ty| self.local(ty)).collect()
    }

    pub fn local(&mut self, ty: ValType) -> Local {
        self.locals.push(ty);
        Local { index: self.locals.len() as u32 - 1, ty }
    }

    pub fn emit(&mut self) -> InstructionSink<'_> {
        InstructionSink::new(&mut self.instructions)
    }

    pub fn constant(&mut self, value: u32) -> &mut Code {
        self.emit().i32_const(value.cast_signed());
        self
    }

    pub fn get(&mut self, local: Local) -> &mut Code {
        self.emit().local_get(local.index);
        self
    }

    pub fn get_all(&mut self, locals: &[Local]) -> &mut Code {
        for &local in locals {
            self.get(local);
        }
        self
    }

    pub fn set(&mut self, local: Local) -> &mut Code {
        self.emit().local_set(local.index);
        self
    }

    pub fn call(&mut self, func: FuncId) -> &mut Code {
        self.emit().call(func.as_u32());
        self
    }

    /// Pops values of these types into new locals.
    pub fn pop(&mut self, types: &[ValType]) -> Vec<Local> {
        let locals = self.locals(types);
        for &local in locals.iter().rev() {
            self.set(local);
        }
        locals
    }

    pub fn pop_i32(&mut self) -> Local {
        self.pop(&[ValType::I32])[0]
    }

    pub fn push_address(&mut self, address: Address) {
        self.get(address.base).constant(address.offset).emit().i32_add();
    }

    /// Pushes the `bytes` at `address`, extended with zeros to a `ty`.
    pub fn load(&mut self, address: Address, ty: ValType, bytes: u32) {
        let immediate = address.immediate();
        let mut emit = self.get(address.base).emit();
        match (ty, bytes) {
            (ValType::F32, _) => emit.f32_load(immediate),
            (ValType::F64, _) => emit.f64_load(immediate),
            (_, 1) => emit.i32_load8_u(immediate),
            (_, 2) => emit.i32_load16_u(immediate),
            (_, 4) => emit.i32_load(immediate),
            _ => emit.i64_load(immediate),
        };
    }

    /// Stores the low `bytes` of `value` at `address`.
    pub fn store(&mut self, address: Address, value: Local, bytes: u32) {
        let immediate = address.immediate();
        let mut emit = self.get(address.base).get(value).emit();
        match (value.ty, bytes) {
            (ValType::F32, _) => emit.f32_store(immediate),
            (ValType::F64, _) => emit.f64_store(immediate),
            (_, 1) => emit.i32_store8(immediate),
            (_, 2) => emit.i32_store16(immediate),
            (_, 4) => emit.i32_store(immediate),
            _ => emit.i64_store(immediate),
        };
    }

    /// Gives the value on the stack another type. Its bits are cut short, or extended with zeros.
    pub fn coerce(&mut self, from: ValType, to: ValType) -> &mut Code {
        use ValType::{F32, F64, I32, I64};
        if from == to {
            return self;
        }
        let mut emit = self.emit();
        match from {
            F32 => emit.i32_reinterpret_f32(),
            F64 => emit.i64_reinterpret_f64(),
            _ => &mut emit,
        };
        match (from, to) {
            (I32 | F32, I64 | F64) => emit.i64_extend_i32_u(),
            (I64 | F64, I32 | F32) => emit.i32_wrap_i64(),
            _ => &mut emit,
        };
        match to {
            F32 => emit.f32_reinterpret_i32(),
            F64 => emit.f64_reinterpret_i64(),
            _ => &mut emit,
        };
        self
    }

    pub fn finish(self, name: String, results: &[ValType]) -> Generated {
        let (params, locals) = self.locals.split_at(self.param_count);
        let mut function = Function::new_with_locals_types(locals.iter().copied());
        function.raw(self.instructions).instructions().end();
        let ty = FuncType::new(params.iter().copied(), results.iter().copied());
        Generated { name, ty, body: function.into_raw_body() }
    }
}
