//! The shapes for garbage collection, for a size `n`. Each is the text of a module, whose function `$shape` gets
//! a word of input as `$x`.

/// The deepest chain of subtypes that a module may have.
const MAX_DEPTH: u32 = 63;

const CELL: &str =
    "(type $cell (sub (struct (field $number (mut i32)) (field $next (mut (ref null $cell))))))";

/// The module around `fields`, and around the `locals` and `code` of `$shape`. Its entry is like that of the other
/// shapes. What is put in `$kept` escapes, since input decides whether it is read again.
fn module(fields: &str, locals: &str, code: &str) -> String {
    format!(
        r#"(module
          (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
          (memory (export "memory") 64)
          (global $kept (mut anyref) (ref.null any))
          {fields}
          (func $shape (param $x i32) (result i32) {locals} {code} (local.get $x))
          (func (export "_start")
            (i32.store (i32.const 0) (i32.const 8))
            (i32.store (i32.const 4) (i32.const 0x200000))
            (loop $again
              (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))
              (i32.store (i32.const 4) (call $shape (i32.load (i32.const 8))))
              (br_if $again (i32.load (i32.const 12))))))"#
    )
}

fn each(n: u32, piece: impl Fn(u32) -> String) -> String {
    (0..n).map(piece).collect()
}

/// Mixes `value` into `$x`.
fn update(value: &str) -> String {
    format!("(local.set $x (i32.add (i32.rotl (local.get $x) (i32.const 5)) {value}))")
}

/// `code`, if a word of input says so.
fn at_times(index: u32, code: &str) -> String {
    format!("(if (i32.load offset={} (i32.const 16)) (then {code}))", 4 * index)
}

/// Tests what is kept for each of the types `$t0`, `$t1` and so on, and may keep a new one. They start with a number.
fn use_each_type(n: u32) -> String {
    each(n, |index| {
        let kept = format!("(ref.cast (ref $t{index}) (global.get $kept))");
        let read = update(&format!("(struct.get $t{index} 0 {kept})"));
        let keep = format!("(global.set $kept (struct.new $t{index} (local.get $x) (ref.null none)))");
        format!("(if (ref.test (ref $t{index}) (global.get $kept)) (then {read})) {}", at_times(index, &keep))
    })
}

/// Each type refers to the one before, so no two are the same.
pub fn struct_types(n: u32) -> String {
    let types = each(n, |index| {
        format!("(type $t{index} (struct (field i32 (ref null $t{}))))", index.saturating_sub(1))
    });
    module(&types, "", &use_each_type(n))
}

pub fn recursion_group(n: u32) -> String {
    let types =
        each(n, |index| format!("(type $t{index} (struct (field i32 (ref null $t{}))))", (index + 1) % n));
    module(&format!("(rec {types})"), "", &use_each_type(n))
}

/// Chains of subtypes, as long as they may be, below one root.
pub fn deep_subtypes(n: u32) -> String {
    let types = each(n, |index| {
        let parent = if index % MAX_DEPTH == 0 { "$root".into() } else { format!("$t{}", index - 1) };
        format!("(type $t{index} (sub {parent} (struct (field (mut i32) anyref))))")
    });
    module(&format!("(rec (type $root (sub (struct (field (mut i32))))) {types})"), "", &use_each_type(n))
}

/// Subclasses of one class, each with a table of one method, and a virtual call for each.
pub fn classes(n: u32) -> String {
    let subclasses =
        each(n, |index| format!("(type $class{index} (sub $root (struct (field (ref $table) i32))))"));
    let types = format!(
        "(rec (type $method (func (param (ref $root)) (result i32)))
              (type $table (struct (field (ref $method))))
              (type $root (sub (struct (field (ref $table)))))
              {subclasses})"
    );
    let methods = each(n, |index| {
        let field = format!("(struct.get $class{index} 1 (ref.cast (ref $class{index}) (local.get 0)))");
        format!(
            "(func $method{index} (type $method) (i32.add {field} (i32.const {index})))
             (global $table{index} (ref $table) (struct.new $table (ref.func $method{index})))"
        )
    });
    let code = each(n, |index| {
        let keep = format!(
            "(global.set $kept (struct.new $class{index} (global.get $table{index}) (local.get $x)))"
        );
        let receiver = "(local.tee $this (ref.cast (ref $root) (global.get $kept)))";
        let method = "(struct.get $table 0 (struct.get $root 0 (local.get $this)))";
        at_times(index, &keep) + &update(&format!("(call_ref $method {receiver} {method})"))
    });
    module(&(types + &methods), "(local $this (ref $root))", &code)
}

/// Subtypes of one function type, with a function of each in one table, and an indirect call of each.
pub fn function_subtypes(n: u32) -> String {
    let signature = "(func (param i32) (result i32))";
    let types = each(n, |index| format!("(type $t{index} (sub $root {signature}))"));
    let functions = each(n, |index| {
        format!("(func $f{index} (type $t{index}) (i32.add (local.get 0) (i32.const {index})))")
    });
    let table = format!("(table funcref (elem {}))", each(n, |index| format!("$f{index} ")));
    let code = each(n, |index| {
        let call = |ty: &str| update(&format!("(call_indirect (type {ty}) (local.get $x) (local.get $x))"));
        at_times(index, &call(&format!("$t{index}"))) + &call("$root")
    });
    module(&format!("(rec (type $root (sub {signature})) {types}) {functions} {table}"), "", &code)
}

/// One object that does not escape, whose fields are each set conditionally.
pub fn wide_struct(n: u32) -> String {
    let ty = format!("(type $wide (struct {}))", "(field (mut i32))".repeat(n as usize));
    let stores = each(n, |index| {
        at_times(index, &format!("(struct.set $wide {index} (local.get $wide) (local.get $x))"))
    });
    let loads = each(n, |index| update(&format!("(struct.get $wide {index} (local.get $wide))")));
    let code = format!("(local.set $wide (struct.new_default $wide)) {stores} {loads}");
    module(&ty, "(local $wide (ref $wide))", &code)
}

/// Follows the list that starts at `first` for `$x` steps.
fn walk(first: &str) -> String {
    format!(
        "(local.set $cell {first})
         (loop $next
           (local.set $cell (struct.get $cell $next (local.get $cell)))
           (br_if $next (local.tee $x (i32.sub (local.get $x) (i32.const 1)))))
         {}",
        update("(struct.get $cell $number (local.get $cell))")
    )
}

const CELL_LOCAL: &str = "(local $cell (ref null $cell))";

/// A list with each object in a global of its own, and a read of each.
pub fn constant_objects(n: u32) -> String {
    let globals = each(n, |index| {
        let next =
            if index == 0 { "(ref.null none)".into() } else { format!("(global.get $g{})", index - 1) };
        format!("(global $g{index} (ref $cell) (struct.new $cell (i32.const {index}) {next}))")
    });
    let reads = each(n, |index| update(&format!("(struct.get $cell $number (global.get $g{index}))")));
    module(&format!("{CELL} {globals}"), CELL_LOCAL, &(reads + &walk(&format!("(global.get $g{})", n - 1))))
}

/// A list in one constant expression.
pub fn nested_constant(n: u32) -> String {
    let numbers = each(n, |index| format!("(i32.const {index})"));
    let list = format!("{numbers} (ref.null none) {}", "(struct.new $cell)".repeat(n as usize));
    module(&format!("{CELL} (global $list (ref $cell) {list})"), CELL_LOCAL, &walk("(global.get $list)"))
}

/// A list that straight-line code builds.
pub fn allocations(n: u32) -> String {
    let code = each(n, |index| {
        format!(
            "(local.set $cell (struct.new $cell (i32.load offset={} (i32.const 16)) (local.get $cell)))",
            4 * index
        )
    });
    module(CELL, CELL_LOCAL, &(code + &walk("(local.get $cell)")))
}

/// Objects that do not escape, each of which may take the place of the one before.
pub fn joined_objects(n: u32) -> String {
    let renew = "(local.set $cell (struct.new $cell (local.get $x) (ref.null none)))";
    let read = update("(struct.get $cell $number (local.get $cell))");
    module(CELL, CELL_LOCAL, &format!("{renew} {}", each(n, |index| at_times(index, renew) + &read)))
}

/// Objects that do not escape, each inside the next.
pub fn nested_objects(n: u32) -> String {
    let wrap =
        update("(i32.const 1)") + "(local.set $cell (struct.new $cell (local.get $x) (local.get $cell)))";
    let unwrap = update("(struct.get $cell $number (local.get $cell))")
        + "(local.set $cell (struct.get $cell $next (local.get $cell)))";
    module(CELL, CELL_LOCAL, &(wrap.repeat(n as usize) + &unwrap.repeat(n as usize)))
}

/// Stores to an array at constant indices, and then loads.
pub fn element_stores(n: u32) -> String {
    let array = "(local.get $array)";
    let stores = each(n, |index| {
        update("(i32.const 1)") + &format!("(array.set $numbers {array} (i32.const {index}) (local.get $x))")
    });
    let loads = each(n, |index| update(&format!("(array.get $numbers {array} (i32.const {index}))")));
    let keep = at_times(0, "(global.set $kept (array.new_default $numbers (local.get $x)))");
    let code =
        format!("{keep} (local.set $array (ref.cast (ref $numbers) (global.get $kept))) {stores} {loads}");
    module("(type $numbers (array (mut i32)))", "(local $array (ref $numbers))", &code)
}
