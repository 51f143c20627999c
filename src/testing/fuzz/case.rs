//! A test case, what it does when it runs, and the two together as a `.wast` script.

use std::fmt::{self, Write};

use wasmparser::Validator;
use wast::Wat;
use wast::parser::{self, ParseBuffer};

use super::host;
use super::sexp::{Sexp, spaced};
use crate::decode::SUPPORTED;
use crate::ir::{Const, Type};
use crate::runtime::abi::Trap;

/// The function that makes all the calls of a [closed](Case::closed) case.
const MAIN: &str = "main";

/// The most results that a function may have.
const MAX_RESULTS: usize = 1000;

/// A module, and the calls to make on one instance of it. Only their results and traps are compared, so
/// a generator ends the list with calls that return the globals and a digest of the memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Case {
    /// Its only possible import is [`host::IMPORT`]. Every function has a name, and those that are called
    /// are not yet exported.
    pub module: Sexp,
    pub calls: Vec<Call>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    /// The function's name, without its `$`. None of its results is a reference.
    pub function: String,
    pub args: Vec<Const>,
}

/// How one call ends.
pub type Outcome = Result<Vec<Const>, Trap>;

/// How each call of a case ends, or else the trap that ends its instantiation.
pub type Behavior = Result<Vec<Outcome>, Trap>;

impl Case {
    /// The module, exporting the functions that are called.
    fn exported(&self) -> Sexp {
        let mut module = self.module.clone();
        for function in module.items_mut().iter_mut().filter(|field| field.is("func")) {
            if let Some(call) = self.calls.iter().find(|call| function.name() == Some(&call.function)) {
                function.items_mut().insert(2, Sexp::parse(&format!("(export \"{}\")", call.function)));
            }
        }
        module
    }

    /// The binary form of [`Case::exported`], if that is valid.
    pub fn binary(&self) -> Option<Vec<u8>> {
        let text = self.exported().to_string();
        let buffer = ParseBuffer::new(&text).ok()?;
        let binary = parser::parse::<Wat>(&buffer).ok()?.encode().ok()?;
        Validator::new_with_features(SUPPORTED).validate_all(&binary).ok()?;
        Some(binary)
    }

    /// The case as a program, with the behavior that follows from this one's. Its only call is of
    /// [`MAIN`], which makes the calls up to the first that traps, and returns all their results.
    pub fn closed(&self, behavior: &Behavior) -> (Case, Behavior) {
        let mut main = Main::default();
        let mut trap = behavior.as_ref().err().copied();
        for (call, outcome) in self.calls.iter().zip(behavior.iter().flatten()) {
            match outcome {
                Ok(results) if main.results.len() + results.len() > MAX_RESULTS => break,
                Ok(results) => main.call(call, results),
                Err(kind) => {
                    main.last_call(call);
                    trap = Some(*kind);
                    break;
                }
            }
        }
        let mut module = self.module.clone();
        host::absorb(&mut module);
        module.items_mut().push(main.function());
        let case = Case { module, calls: vec![Call { function: MAIN.into(), args: vec![] }] };
        (case, Ok(vec![trap.map_or(Ok(main.results), Err)]))
    }

    /// The commands of a script that asserts `behavior` of this case, one on each line.
    pub fn script(&self, behavior: &Behavior) -> String {
        let module = self.exported();
        let mut script = host::commands(&module);
        script += &match behavior {
            Ok(_) => format!("{module}\n"),
            Err(trap) => format!("(assert_trap {module} \"{}\")\n", trap.message()),
        };
        for (call, outcome) in self.calls.iter().zip(behavior.iter().flatten()) {
            let invoke = format_args!("(invoke \"{}\" {})", call.function, literals(&call.args));
            let written = match outcome {
                Ok(results) => writeln!(script, "(assert_return {invoke} {})", literals(results)),
                Err(Trap::UncaughtException) => writeln!(script, "(assert_exception {invoke})"),
                Err(trap) => writeln!(script, "(assert_trap {invoke} \"{}\")", trap.message()),
            };
            written.expect("a string takes any text");
        }
        script
    }
}

/// The function [`MAIN`] in the making.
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
        let is_float = |result: &Const| matches!(result.ty(), Type::F32 | Type::F64);
        let (plain, rest) = results.split_at(results.iter().position(is_float).unwrap_or(results.len()));
        self.results.extend(plain);
        let locals = self.locals.len()..self.locals.len() + rest.len();
        self.code.extend(locals.clone().rev().map(|local| format!("(local.set {local})")));
        for (local, result) in locals.zip(rest) {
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

/// Whether a case ran to its end without a trap.
pub fn finished(behavior: &Behavior) -> bool {
    behavior.as_ref().is_ok_and(|outcomes| outcomes.iter().all(Result::is_ok))
}

/// The instruction that gives exactly `value`.
pub fn literal(value: Const) -> impl fmt::Display {
    let (ty, bits) = (value.ty(), value.bits());
    let nan = move |f: &mut fmt::Formatter, payload_bits: u32| {
        let sign = if value.signed() < 0 { "-" } else { "" };
        write!(f, "({ty}.const {sign}nan:{:#x})", bits & ((1 << payload_bits) - 1))
    };
    fmt::from_fn(move |f| match ty {
        Type::F32 if f32::from_bits(bits as u32).is_nan() => nan(f, f32::MANTISSA_DIGITS - 1),
        Type::F64 if f64::from_bits(bits as u64).is_nan() => nan(f, f64::MANTISSA_DIGITS - 1),
        Type::V128 => write!(f, "(v128.const i64x2 {:#x} {:#x})", bits as u64, bits >> 64),
        Type::FuncRef | Type::Narrow(_) => f.write_str("(ref.null func)"),
        Type::ExternRef => f.write_str("(ref.null extern)"),
        Type::ExnRef => f.write_str("(ref.null exn)"),
        _ => write!(f, "({ty}.const {value})"),
    })
}

pub fn literals(values: &[Const]) -> impl fmt::Display {
    spaced(values.iter().copied().map(literal))
}
