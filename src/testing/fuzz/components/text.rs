//! The text of a case: a component of resources, a callee and a caller, composed.

use std::fmt::Write;

use super::types::{Handles, Named, TypeMaker};
use super::values::{self, ValueMaker, core_type};
use crate::component::Encoding;
use crate::component::types::{MAX_FLAT_PARAMS, MAX_FLAT_RESULTS, TypeId, Types};
use crate::ir::{Const, Type};
use crate::testing::component_value::Writer;
use crate::testing::fuzz::case::literals;
use crate::testing::fuzz::generate::Random;
use crate::testing::fuzz::script::string_literal;

const ENCODINGS: [(Encoding, &str); 3] =
    [(Encoding::Utf8, "utf8"), (Encoding::Utf16, "utf16"), (Encoding::Latin1OrUtf16, "latin1+utf16")];

/// A side's values start here, so that none is at address 0.
const DATA_START: usize = 8;
const MAX_DEPTH: u32 = 3;

/// How often, in percent, each side has each kind of fault.
const DAMAGED_VALUE: u32 = 15;
const BAD_REALLOC: u32 = 3;
const WRONG_DROPS: u32 = 3;

/// One side of the call, with the values that it sends.
struct Side {
    encoding: &'static str,
    memory: Vec<u8>,
    core_values: Vec<Const>,
    handle_count: u32,
    given: Vec<u32>,
    lent_count: u32,
    /// Which new block `realloc` gets wrong, from 1, and by how much.
    bad_realloc: (u32, u32),
}

impl Side {
    fn new(random: &mut Random, types: &Types, sent: TypeId, flat_limit: usize) -> Side {
        let (encoding, name) = random.pick(&ENCODINGS);
        let mut maker = ValueMaker::new(types);
        let value = maker.make(random, sent);
        let mut writer = Writer { types, encoding, bytes: vec![0; DATA_START] };
        let mut core_values = values::pass(&mut writer, sent, &value, flat_limit);
        if random.percent(DAMAGED_VALUE) {
            values::damage(random, &mut core_values, &mut writer.bytes[DATA_START..]);
        }
        let bad_block = if random.percent(BAD_REALLOC) { random.within(1..=3) } else { 0 };
        Side {
            encoding: name,
            memory: writer.bytes,
            core_values,
            handle_count: maker.handle_count,
            given: maker.given,
            lent_count: maker.lent.len() as u32,
            bad_realloc: (bad_block, random.pick(&[1, 2, 4, 0x6_0000, 0xfffd_fff8])),
        }
    }

    /// A core module with this side's data and `fields`, and its instance `$main`. It may import `exports` too.
    fn main(&self, imports: &str, fields: &str, exports: &str) -> String {
        let (handle_count, (countdown, error)) = (self.handle_count, self.bad_realloc);
        let data = string_literal(&self.memory);
        format!(
            r#"(core module $Main
      (import "side" "memory" (memory 1))
      (import "side" "note" (func $note (param i64)))
      (import "side" "prepare" (func $prepare (param i32 i32 i32)))
      (import "side" "digest" (func $digest (result i64)))
      (import "" "drop" (func $drop (param i32)))
      {imports}
      (data (i32.const 0) {data})
      (func $start (call $prepare (i32.const {handle_count}) (i32.const {countdown}) (i32.const {error})))
      (start $start)
      {fields})
    (core instance $main
      (instantiate $Main (with "side" (instance $side)) (with "" (instance (export "drop" (func $drop)) {exports}))))"#
        )
    }

    fn options(&self) -> String {
        let encoding = self.encoding;
        format!(
            r#"string-encoding={encoding} (memory (core memory $side "memory")) (realloc (core func $side "realloc"))"#
        )
    }
}

/// The start of the caller and of the callee.
const PROLOGUE: &str = r#"(import "resource" (type $resource (sub resource)))
    (import "make" (func $make (param "rep" u32) (result (own $resource))))
    (core func $make (canon lower (func $make)))
    (core func $drop (canon resource.drop $resource))
    (core instance $side (instantiate $Side (with "" (instance (export "make" (func $make))))))"#;

/// The type of the function that is called, and the two sides.
struct Call {
    maker: TypeMaker,
    signature: String,
    params: TypeId,
    results: TypeId,
    caller: Side,
    callee: Side,
}

pub fn generate(random: &mut Random) -> String {
    let mut maker = TypeMaker::default();
    let depth = random.within(1..=MAX_DEPTH);
    let params: Vec<Named> =
        (0..random.within(0..=5)).map(|_| maker.make(random, depth, Handles::Any)).collect();
    let result = if random.percent(90) { Some(maker.make(random, depth, Handles::Owned)) } else { None };
    let mut signature = String::new();
    for (number, param) in params.iter().enumerate() {
        _ = write!(signature, "(param \"p{number}\" {}) ", param.text);
    }
    if let Some(result) = &result {
        _ = write!(signature, "(result {})", result.text);
    }
    let ty = maker.types.func(params.iter().map(|param| param.id).collect(), result.map(|result| result.id));
    let caller = Side::new(random, &maker.types, ty.params, MAX_FLAT_PARAMS);
    let callee = Side::new(random, &maker.types, ty.results, MAX_FLAT_RESULTS);
    let call = Call { maker, signature, params: ty.params, results: ty.results, caller, callee };

    let mut types = String::new();
    for number in 0..call.maker.definitions.len() {
        _ = write!(types, r#"(with "t{number}" (type $callee "t{number}")) "#);
    }
    let shared = r#"(with "resource" (type $resources "resource")) (with "make" (func $resources "make"))"#;
    format!(
        r#"(component
  {}
  {}
  {}
  {}
  (instance $resources (instantiate $Resources))
  (instance $callee (instantiate $Callee {shared}))
  (instance $caller (instantiate $Caller {shared} {types}
    (with "f" (func $callee "f")) (with "callee" (func $callee "digest")) (with "log" (func $resources "digest"))))
  (export "run" (func $caller "run")))"#,
        include_str!("side.wat"),
        include_str!("resources.wat"),
        call.callee(random),
        call.caller(random),
    )
}

impl Call {
    fn core_types(&self, ty: TypeId, limit: usize) -> Option<Vec<Type>> {
        Some(self.maker.types.flat_within(ty, limit)?.iter().copied().map(core_type).collect())
    }

    fn callee(&self, random: &mut Random) -> String {
        let Call { signature, caller, callee, .. } = self;
        let mut types = String::new();
        for (n, definition) in self.maker.definitions.iter().enumerate() {
            _ = write!(types, "(type $d{n} {definition}) (export $t{n} \"t{n}\" (type $d{n}))\n    ");
        }
        let params = self.core_types(self.params, MAX_FLAT_PARAMS).unwrap_or(vec![Type::I32]);
        let results: Vec<Type> = callee.core_values.iter().map(|value| value.ty()).collect();
        let received = caller.given.len() as u32 + caller.lent_count;
        let fields = format!(
            r#"(func (export "f") (param {}) (result {}) {} {} {})
      (func (export "post-return") (param {1}) {})"#,
            spelled(&params),
            spelled(&results),
            note_locals(&params),
            drops(random, (1..=received).map(|number| callee.handle_count + number).collect()),
            literals(&callee.core_values),
            note_locals(&results),
        );
        format!(
            r#"(component $Callee
    {PROLOGUE}
    {types}{}
    (func (export "f") {signature}
      (canon lift (core func $main "f") {} (post-return (core func $main "post-return"))))
    (func (export "digest") (result u64) (canon lift (core func $side "digest"))))"#,
            callee.main("", &fields, ""),
            callee.options(),
        )
    }

    fn caller(&self, random: &mut Random) -> String {
        let Call { signature, caller, callee, .. } = self;
        let mut types = String::new();
        for (n, definition) in self.maker.definitions.iter().enumerate() {
            _ = write!(types, "(type $d{n} {definition}) (import \"t{n}\" (type $t{n} (eq $d{n})))\n    ");
        }
        let mut arguments = caller.core_values.clone();
        let results = self.core_types(self.results, MAX_FLAT_RESULTS).unwrap_or_else(|| {
            let place = caller.memory.len().next_multiple_of(8) as u32;
            let address =
                if random.percent(BAD_REALLOC) { random.pick(&[place + 1, 0x7_fff8]) } else { place };
            arguments.push(Const::new(Type::I32, address.into()));
            vec![]
        });
        let params: Vec<Type> = arguments.iter().map(|value| value.ty()).collect();

        // A handle that it receives takes the place of one that it gave away, if there is one.
        let received = callee.given.len();
        let gone = &caller.given[..caller.given.len().saturating_sub(received)];
        let last = caller.handle_count + received.saturating_sub(caller.given.len()) as u32;
        let held = (1..=last).filter(|handle| !gone.contains(handle)).collect();
        let imports = format!(
            r#"(import "" "f" (func $f (param {}) (result {})))
      (import "" "callee" (func $callee (result i64))) (import "" "log" (func $log (result i64)))"#,
            spelled(&params),
            spelled(&results),
        );
        let fields = format!(
            r#"(func $take (param {}) {})
      (func (export "run") (result i64)
        (call $take (call $f {})) {}
        (call $note (call $callee)) (call $note (call $log)) (call $digest))"#,
            spelled(&results),
            note_locals(&results),
            literals(&arguments),
            drops(random, held),
        );
        let exports = r#"(export "f" (func $f)) (export "callee" (func $callee)) (export "log" (func $log))"#;
        format!(
            r#"(component $Caller
    {PROLOGUE}
    {types}(import "f" (func $f {signature}))
    (import "callee" (func $callee (result u64))) (core func $callee (canon lower (func $callee)))
    (import "log" (func $log (result u64))) (core func $log (canon lower (func $log)))
    (core func $f (canon lower (func $f) {}))
    {}
    (func (export "run") (result u64) (canon lift (core func $main "run"))))"#,
            caller.options(),
            caller.main(&imports, &fields, exports),
        )
    }
}

fn spelled(types: &[Type]) -> String {
    types.iter().map(Type::to_string).collect::<Vec<_>>().join(" ")
}

/// Code that adds the bits of each parameter to the digest.
fn note_locals(types: &[Type]) -> String {
    let mut code = String::new();
    for (index, ty) in types.iter().enumerate() {
        let to_bits = match ty {
            Type::I32 => "i64.extend_i32_u",
            Type::F32 => "i32.reinterpret_f32 i64.extend_i32_u",
            Type::F64 => "i64.reinterpret_f64",
            _ => "",
        };
        _ = write!(code, "\n        local.get {index} {to_bits} call $note");
    }
    code
}

/// Code that drops `handles`, in any order. Now and then it drops one too few or too many.
fn drops(random: &mut Random, mut handles: Vec<u32>) -> String {
    random.shuffle(&mut handles);
    if random.percent(WRONG_DROPS) && (random.percent(50) || handles.pop().is_none()) {
        handles.push(random.within(0..=3));
    }
    handles.iter().map(|handle| format!("\n        (call $drop (i32.const {handle}))")).collect()
}
