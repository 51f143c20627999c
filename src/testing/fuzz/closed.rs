//! A case in the form that an executable can run: one module, and one call.

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::case::{Call, Case, Stage, literals};
use super::oracle::Oracle;
use super::script::{Outcome, Record, Script};
use super::sexp::{Sexp, spaced};
use crate::ir::{Const, Type};

/// The function that makes all the calls.
const MAIN: &str = "main";

/// The most results that a function may have.
const MAX_RESULTS: usize = 1000;

impl Case {
    /// The case with its modules linked into one. That may change what it does: all segments are now applied
    /// before the first call, and the start function of each module but the last becomes an ordinary call.
    pub fn merged(&self) -> Case {
        let mut fields: Vec<Sexp> = vec![];
        let mut calls = vec![];
        for (position, stage) in self.stages.iter().enumerate() {
            let is_last = position + 1 == self.stages.len();
            let mut storage = vec![];
            for field in without_imports(&stage.module) {
                let is_repeated_type = field.is_any(&["type", "rec"]) && fields.contains(&field);
                if field.is("start") && !is_last {
                    calls.push(Call { function: field.name().unwrap_or_default().into(), args: vec![] });
                } else if field.is("table") || field.is("memory") {
                    storage.push(field);
                } else if !field.is("export") && !is_repeated_type {
                    fields.push(field);
                }
            }
            // The last module's tables and memories come first, so that it may refer to them by number.
            fields.splice(..0, storage);
            calls.extend_from_slice(&stage.calls);
        }
        expand_globals_in_tables(&mut fields);
        fields.insert(0, Sexp::Atom("module".into()));
        Stage { module: Sexp::List(fields), calls }.into()
    }
}

/// The fields of `module` but its imports, with the name of each import replaced by that of its definition.
fn without_imports(module: &Sexp) -> Vec<Sexp> {
    let mut definitions = FxHashMap::default();
    for import in module.lists("import") {
        let local = import.items().last().and_then(Sexp::name);
        if let (Some(local), Some(definition)) = (local, import.string_at(2)) {
            definitions.insert(format!("${local}"), format!("${definition}"));
        }
    }
    let mut fields: Vec<_> = module.inner_lists().filter(|field| !field.is("import")).cloned().collect();
    for field in &mut fields {
        field.visit_mut(&mut |sexp| {
            if let Sexp::Atom(atom) = sexp
                && let Some(definition) = definitions.get(&**atom)
            {
                *atom = definition.as_str().into();
            }
        });
    }
    fields
}

/// A table's initializer may read only imported globals, so it takes the global's own initializer instead.
fn expand_globals_in_tables(fields: &mut [Sexp]) {
    let mut initializers = FxHashMap::default();
    for global in fields.iter().filter(|field| field.is("global")) {
        if let (Some(name), Some(initializer)) = (global.name(), global.items().last()) {
            initializers.insert(name.to_owned(), initializer.clone());
        }
    }
    for table in fields.iter_mut().filter(|field| field.is("table")) {
        let last = table.items_mut().last_mut().expect("a field has a keyword");
        while last.is("global.get")
            && let Some(initializer) = last.name().and_then(|name| initializers.get(name))
        {
            *last = initializer.clone();
        }
    }
}

impl Script {
    /// The script of the [merged](Case::merged) case.
    pub fn merged(self, oracle: &Oracle) -> Result<Script> {
        let (last, earlier) = self.records.split_last().expect("a case has a stage");
        if earlier.is_empty() {
            return Ok(self);
        }
        if self.only_the_last_stage_runs_code() && earlier.iter().all(Record::has_no_trap) {
            return Ok(Script { case: self.case.merged(), records: vec![last.clone()] });
        }
        oracle.observe(self.case.merged())
    }

    /// If so, nothing can tell when the segments of the other stages are applied.
    fn only_the_last_stage_runs_code(&self) -> bool {
        let runs_code = |stage: &Stage| !stage.calls.is_empty() || stage.module.lists("start").count() > 0;
        !self.case.stages.iter().rev().skip(1).any(runs_code)
    }

    /// Replaces the calls of a script of one stage with a call of [`MAIN`], which makes them up to the first
    /// that traps, and returns all their results.
    pub fn with_main(mut self) -> Script {
        let ([stage], [record]) = (&mut self.case.stages[..], &mut self.records[..]) else {
            panic!("the case is not merged");
        };
        let mut main = Main::default();
        let mut trapped = None;
        if let Outcome::Trapped(trap) = record.instantiation {
            trapped = Some(trap);
        }
        for (call, outcome) in stage.calls.iter().zip(&record.calls) {
            match outcome {
                Outcome::Returned(results) if main.results.len() + results.len() <= MAX_RESULTS => {
                    main.call(call, results);
                }
                Outcome::Trapped(trap) => {
                    main.last_call(call);
                    trapped = Some(*trap);
                    break;
                }
                Outcome::Returned(_) | Outcome::Skipped => break,
            }
        }
        stage.module.items_mut().push(main.function());
        stage.calls = vec![Call { function: MAIN.into(), args: vec![] }];
        // An executable is instantiated when it is run, so even that trap is the call's.
        record.instantiation = Outcome::Returned(vec![]);
        record.calls = vec![trapped.map_or(Outcome::Returned(main.results), Outcome::Trapped)];
        self
    }
}

/// The function [`MAIN`] in the making. It gathers the results of its calls on the operand stack.
#[derive(Default)]
struct Main {
    locals: Vec<Type>,
    code: Vec<String>,
    results: Vec<Const>,
}

impl Main {
    /// Adds a call that returns `results`. An executable prints all NaNs alike, so floats become their bits.
    fn call(&mut self, call: &Call, results: &[Const]) {
        self.code.push(format!("(call ${} {})", call.function, literals(&call.args)));
        // To reach the first float, it and all the results above it go into locals.
        let first_float = results.iter().position(|result| matches!(result.ty(), Type::F32 | Type::F64));
        let (in_place, moved) = results.split_at(first_float.unwrap_or(results.len()));
        self.results.extend(in_place);
        let locals = self.locals.len()..self.locals.len() + moved.len();
        for local in locals.clone().rev() {
            self.code.push(format!("(local.set {local})"));
        }
        for (local, result) in locals.zip(moved) {
            let (ty, read) = match result.ty() {
                Type::F32 => (Type::I32, format!("(i32.reinterpret_f32 (local.get {local}))")),
                Type::F64 => (Type::I64, format!("(i64.reinterpret_f64 (local.get {local}))")),
                ty => (ty, format!("(local.get {local})")),
            };
            self.locals.push(result.ty());
            self.code.push(read);
            self.results.push(Const::new(ty, result.bits()));
        }
    }

    /// Adds a call that traps, so that nothing is returned.
    fn last_call(&mut self, call: &Call) {
        self.call(call, &[]);
        self.code.push("(return)".into());
        self.results.clear();
    }

    fn function(&self) -> Sexp {
        let results = spaced(self.results.iter().map(|result| result.ty()));
        let (locals, code) = (spaced(&self.locals), spaced(&self.code));
        Sexp::parse(&format!("(func ${MAIN} (result {results}) (local {locals}) {code})"))
    }
}
