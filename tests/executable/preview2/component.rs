//! The text of a component that imports every function in the runtime's table, and calls any of them on request.
//!
//! For each call, the test sends the start of the component's memory, with a function's number and its flat
//! arguments in it. The component makes the call and sends the same range back.

use std::collections::HashMap;

use super::values::{flat_types, is_returned_by_address};
use crate::runtime::preview2::{FUNCTIONS, Function, RESOURCES, Resource, Type};

/// The addresses in its memory. The function's number is at 0, and each argument has a word after it.
const ARGUMENTS: usize = 8;
pub const RESULT: usize = 0x100;
/// For the lists of the arguments, and of the result.
pub const INPUTS: usize = 0x200;
pub const OUTPUTS: usize = 0x2000;
pub const EXCHANGED: usize = 0x6000;

pub fn source() -> String {
    source_with(FUNCTIONS.iter().collect())
}

fn source_with(functions: Vec<&Function>) -> String {
    let mut interfaces = vec![];
    for function in &functions {
        if !interfaces.contains(&function.interface) {
            interfaces.push(function.interface);
        }
    }
    let imports: String = interfaces.iter().map(|interface| import(interface, &functions)).collect();

    let [mut lowered, mut exports, mut core_imports, mut cases] = [const { String::new() }; 4];
    for (number, function) in functions.iter().enumerate() {
        let Function { interface, name, .. } = function;
        let id = format!("$\"{interface}#{name}\"");
        lowered += &match name.strip_prefix("[dtor]") {
            Some(resource) => format!("(core func {id} (canon resource.drop ${resource}))\n"),
            None => format!(
                "(core func {id} (canon lower (func ${interface} \"{name}\")
                   (memory (core memory $heap \"memory\")) (realloc (core func $heap \"realloc\"))))\n"
            ),
        };
        exports += &format!("(export \"{number}\" (func {id}))");
        let (signature, call) = core_call(function, &id);
        core_imports += &format!("(import \"host\" \"{number}\" (func {id} {signature}))\n");
        cases += &format!("(if (i32.eq (local.get 0) (i32.const {number})) (then {call}))\n");
    }

    format!(
        r#"(component {imports}
          (core module $heap
            (memory (export "memory") 16)
            (global $free (export "free") (mut i32) (i32.const 0))
            (func (export "realloc") (param i32 i32) (param $align i32) (param $size i32) (result i32) (local $at i32)
              (local.set $at (i32.and
                (i32.add (global.get $free) (i32.sub (local.get $align) (i32.const 1)))
                (i32.sub (i32.const 0) (local.get $align))))
              (global.set $free (i32.add (local.get $at) (local.get $size)))
              (local.get $at)))
          (core instance $heap (instantiate $heap))
          {lowered}
          (core module $main {core_imports}
            (import "heap" "memory" (memory 16))
            (import "heap" "free" (global $free (mut i32)))
            (func $dispatch (param i32) {cases})

            ;; Each piece is allocated just after the last. Returns whether the input is still open.
            (func $receive (param $input i32) (result i32)
              (global.set $free (i32.const 0))
              (loop $more
                (call $"wasi:io/streams#[method]input-stream.blocking-read" (local.get $input)
                  (i64.extend_i32_u (i32.sub (i32.const {EXCHANGED}) (global.get $free))) (i32.const {EXCHANGED}))
                (if (i32.load8_u (i32.const {EXCHANGED})) (then (return (i32.const 0))))
                (br_if $more (i32.lt_u (global.get $free) (i32.const {EXCHANGED}))))
              (i32.const 1))

            (func (export "run") (result i32) (local $input i32) (local $output i32)
              (local.set $input (call $"wasi:cli/stdin#get-stdin"))
              (local.set $output (call $"wasi:cli/stdout#get-stdout"))
              (loop $calls
                (if (call $receive (local.get $input)) (then
                  (global.set $free (i32.const {OUTPUTS}))
                  (call $dispatch (i32.load (i32.const 0)))
                  (call $"wasi:io/streams#[method]output-stream.blocking-write-and-flush" (local.get $output)
                    (i32.const 0) (i32.const {EXCHANGED}) (i32.const {EXCHANGED}))
                  (br $calls))))
              (i32.const 0)))
          (core instance $main (instantiate $main (with "heap" (instance $heap)) (with "host" (instance {exports}))))
          (func $run (result (result)) (canon lift (core func $main "run")))
          (instance $run (export "run" (func $run)))
          (export "wasi:cli/run@0.2.0" (instance $run)))"#
    )
}

/// The core type of `function`, and the code that calls it and leaves its result at `RESULT`.
fn core_call(function: &Function, id: &str) -> (String, String) {
    let mut params: Vec<_> = function.params.iter().flat_map(flat_types).collect();
    let load = |(position, ty)| format!("({ty}.load (i32.const {}))", ARGUMENTS + 8 * position);
    let mut call = format!("(call {id} {}", params.iter().enumerate().map(load).collect::<String>());
    let mut results = "";
    match &function.result {
        None => call += ")",
        Some(result) if is_returned_by_address(result) => {
            params.push("i32");
            call += &format!("(i32.const {RESULT}))");
        }
        Some(result) => {
            results = flat_types(result)[0];
            call = format!("({results}.store (i32.const {RESULT}) {call}))");
        }
    }
    (format!("(param {}) (result {results})", params.join(" ")), call)
}

/// The import of an interface, and an alias of each resource that it defines.
fn import(interface: &str, functions: &[&Function]) -> String {
    let mut instance = Instance { interface, declarations: String::new(), names: HashMap::new() };
    let mut aliases = String::new();
    for Resource { name, .. } in RESOURCES.iter().filter(|resource| resource.interface == interface) {
        instance.declarations += &format!("(export \"{name}\" (type $own-{name} (sub resource)))\n");
        aliases += &format!("(alias export ${interface} \"{name}\" (type ${name}))\n");
    }
    for function in functions {
        if function.interface == interface && !function.name.starts_with("[dtor]") {
            instance.declare(function);
        }
    }
    format!("(import \"{interface}@0.2.12\" (instance ${interface}\n{}))\n{aliases}", instance.declarations)
}

/// The type of an instance, as far as it has been written.
struct Instance<'a> {
    interface: &'a str,
    declarations: String,
    /// The name under which each definition is exported.
    names: HashMap<String, String>,
}

impl Instance<'_> {
    fn declare(&mut self, function: &Function) {
        let mut signature = String::new();
        for (position, param) in function.params.iter().enumerate() {
            let is_self = position == 0 && function.name.starts_with("[method]");
            let name = if is_self { "self".into() } else { format!("p{position}") };
            signature += &format!("(param \"{name}\" {})", self.text(param));
        }
        if let Some(result) = &function.result {
            signature += &format!("(result {})", self.text(result));
        }
        self.declarations += &format!("(export \"{}\" (func {signature}))\n", function.name);
    }

    fn text(&mut self, ty: &Type) -> String {
        let quoted = |names: &[&str]| names.iter().map(|name| format!(" \"{name}\"")).collect::<String>();
        let definition = match *ty {
            Type::Bool | Type::U8 | Type::U16 | Type::U32 | Type::U64 | Type::String => {
                return format!("{ty:?}").to_lowercase();
            }
            Type::Own(resource) => return format!("(own {})", self.resource(resource)),
            Type::Borrow(resource) => return format!("(borrow {})", self.resource(resource)),
            Type::List(element) => return format!("(list {})", self.text(element)),
            Type::Option(some) => return format!("(option {})", self.text(some)),
            Type::Tuple(fields) => {
                return format!(
                    "(tuple {})",
                    fields.iter().map(|field| self.text(field) + " ").collect::<String>()
                );
            }
            Type::Result { ok, error: None } => return format!("(result {})", self.payload(ok)),
            Type::Result { ok, error } => {
                return format!("(result {} (error {}))", self.payload(ok), self.payload(error));
            }
            Type::Enum(cases) => format!("(enum{})", quoted(cases)),
            Type::Flags(flags) => format!("(flags{})", quoted(flags)),
            Type::Record(fields) => {
                let field = |(name, ty): &(_, _)| format!("(field \"{name}\" {})", self.text(ty));
                format!("(record {})", fields.iter().map(field).collect::<String>())
            }
            Type::Variant(cases) => {
                let case = |(name, ty): &(_, _)| format!("(case \"{name}\" {})", self.payload(ty));
                format!("(variant {})", cases.iter().map(case).collect::<String>())
            }
        };
        self.named(definition)
    }

    fn payload(&mut self, ty: &Option<Type>) -> String {
        ty.as_ref().map(|ty| self.text(ty)).unwrap_or_default()
    }

    fn resource(&self, Resource { interface, name }: Resource) -> String {
        if interface == self.interface { format!("$own-{name}") } else { format!("${name}") }
    }

    /// A function can use a record, a variant, an enum or flags only by an exported name.
    fn named(&mut self, definition: String) -> String {
        let name = format!("t{}", self.names.len());
        let id = self.names.entry(definition).or_insert_with_key(|definition| {
            self.declarations += &format!(
                "(type $new-{name} {definition}) (export \"{name}\" (type ${name} (eq $new-{name})))\n"
            );
            format!("${name}")
        });
        id.clone()
    }
}

/// wasmtime instantiates the component only if every type in the table is the one that it knows.
#[cfg(feature = "fuzz")]
#[test]
fn the_table_agrees_with_wasmtime() {
    let is_stable = |function: &&Function| function.name != "network-error-code";
    let scratch = crate::scratch::Scratch::new();
    scratch.write("app.wat", source_with(FUNCTIONS.iter().filter(is_stable).collect()));
    let outcome = scratch.wasmelt(&["diff", "app.wat"]);
    assert_eq!(outcome.status, Some(0), "{outcome:?}");
}
