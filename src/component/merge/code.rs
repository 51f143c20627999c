//! The bodies of the merged module's functions.

use anyhow::Result;
use wasm_encoder::reencode::Reencode;
use wasm_encoder::{BlockType, BranchHint, Function};
use wasmparser::{self as wp, DataKind, ElementKind, Operator};

use super::module::slot_called;
use super::numbering::{ForGenerated, Numbering};
use super::origins::Run;
use super::startup::{Startup, Step, item_count};
use super::{Generated, Instance, Merger};

/// Offsets count from the start of the body.
pub struct Body {
    pub function: Function,
    pub runs: Vec<Run>,
    pub hints: Vec<BranchHint>,
}

impl Body {
    fn generated(function: Function, position: u32) -> Body {
        Body { function, runs: vec![Run { merged: 0, input: position, is_generated: true }], hints: vec![] }
    }
}

pub struct CodeWriter<'a> {
    pub merger: &'a Merger<'a>,
    pub numbering: &'a Numbering,
    pub startup: &'a Startup,
}

/// What staged segments need comes after all that the instances define.
impl CodeWriter<'_> {
    /// The type with no parameters and no results.
    pub fn empty_type(&self) -> u32 {
        self.merger.type_count
    }

    /// How many staged segments have had their turn.
    fn stage_global(&self) -> u32 {
        self.merger.globals.len() as u32
    }

    /// A table with one null element.
    fn empty_table(&self) -> u32 {
        self.merger.tables.len() as u32
    }
}

impl CodeWriter<'_> {
    /// The function that is at `position` among the bodies of an instance's module.
    pub fn defined(&self, instance: &Instance, position: usize) -> Result<Body> {
        let module = instance.module;
        let body = &module.bodies[position];
        let index = (instance.funcs.len() - module.bodies.len() + position) as u32;
        let start = body.range().start as u32;
        let mut renumber = self.numbering.for_instance(instance);
        let mut function = renumber.new_function_with_parsed_locals(body)?;
        let mut run = Run { merged: 0, input: start, is_generated: false };
        let (mut runs, mut hints) = (vec![run], vec![]);
        let mut previous = Operator::Nop;
        for operator in body.get_operators_reader()?.into_iter_with_offsets() {
            let (operator, input) = operator?;
            let input = input as u32;
            if let Some((table, slot)) = slot_called(&previous, &operator)
                && let Some(stage) = self.startup.stage_of(instance.tables[table as usize], slot)
            {
                run = Run { merged: function.byte_len() as u32, input, is_generated: true };
                runs.push(run);
                self.check_stage(&mut function, stage);
            }
            let merged = function.byte_len() as u32;
            if run.is_generated || run.input_offset(merged) != input {
                run = Run { merged, input, is_generated: false };
                runs.push(run);
            }
            if let Operator::BrIf { .. } | Operator::If { .. } = operator
                && let Some(&is_likely) = module.hints.get(&(index, input - start))
            {
                hints.push(BranchHint { branch_func_offset: merged, branch_hint_value: is_likely.into() });
            }
            function.instruction(&renumber.instruction(operator.clone())?);
            previous = operator;
        }
        match instance.position {
            Some(position) => Ok(Body::generated(function, position)),
            None => Ok(Body { function, runs, hints }),
        }
    }

    /// Before `stage`, traps as a call of an empty slot does.
    fn check_stage(&self, function: &mut Function, stage: u32) {
        let mut code = function.instructions();
        code.global_get(self.stage_global()).i32_const(stage.cast_signed()).i32_lt_u().if_(BlockType::Empty);
        code.i32_const(0).call_indirect(self.empty_table(), self.empty_type()).unreachable();
        code.end();
    }

    pub fn generated(&self, generated: &Generated, position: u32) -> Result<Body> {
        let body = wp::FunctionBody::new(wp::BinaryReader::new(&generated.body, 0));
        let mut renumber = ForGenerated(self.numbering);
        let mut function = renumber.new_function_with_parsed_locals(&body)?;
        for operator in body.get_operators_reader()? {
            function.instruction(&renumber.instruction(operator?)?);
        }
        Ok(Body::generated(function, position))
    }

    pub fn start(&self) -> Result<Body> {
        let mut function = Function::new([]);
        for step in &self.startup.steps {
            match *step {
                Step::Call(func) => {
                    function.instructions().call(self.numbering.func(func));
                }
                Step::Stage(stage) => {
                    function.instructions().i32_const(stage.cast_signed()).global_set(self.stage_global());
                }
                Step::CopyElem(id, index) => {
                    self.copy_elem(&mut function, &self.merger.instances[id], index)?
                }
                Step::CopyData(id, index) => {
                    self.copy_data(&mut function, &self.merger.instances[id], index)?
                }
            }
        }
        function.instructions().end();
        Ok(Body::generated(function, 0))
    }

    fn copy_elem(&self, function: &mut Function, instance: &Instance, index: usize) -> Result<()> {
        let elem = &instance.module.elems[index];
        let ElementKind::Active { table_index, offset_expr } = &elem.kind else {
            unreachable!("only an active segment is deferred")
        };
        let table = instance.tables[table_index.unwrap_or(0) as usize].as_u32();
        let segment = instance.first_elem + index as u32;
        self.push_operands(function, instance, offset_expr, item_count(&elem.items))?;
        function.instructions().table_init(table, segment).elem_drop(segment);
        Ok(())
    }

    fn copy_data(&self, function: &mut Function, instance: &Instance, index: usize) -> Result<()> {
        let data = &instance.module.datas[index];
        let DataKind::Active { memory_index, offset_expr } = &data.kind else {
            unreachable!("only an active segment is deferred")
        };
        let memory = self.numbering.memory(instance.memories[*memory_index as usize]);
        let segment = instance.first_data + index as u32;
        self.push_operands(function, instance, offset_expr, data.data.len() as u32)?;
        function.instructions().memory_init(memory, segment).data_drop(segment);
        Ok(())
    }

    /// Pushes what it takes to copy a whole segment to `offset`.
    fn push_operands(
        &self,
        function: &mut Function,
        instance: &Instance,
        offset: &wp::ConstExpr,
        len: u32,
    ) -> Result<()> {
        let mut renumber = self.numbering.for_instance(instance);
        let mut operators = offset.get_operators_reader();
        while !operators.is_end_then_eof() {
            function.instruction(&renumber.parse_instruction(&mut operators)?);
        }
        function.instructions().i32_const(0).i32_const(len.cast_signed());
        Ok(())
    }
}
