//! `compile --emit object`, as far as that can be seen without a C compiler. `tests/objects` has the rest.

use wasmelt::Compiler;

use crate::scratch::Scratch;

fn header(module: &str) -> String {
    Compiler::new().compile_object(module, "count").unwrap().header().into()
}

#[test]
fn the_header_has_each_function_under_the_prefix() {
    let header = header(r#"(func (export "add") (param i32) (result i32) (local.get 0))"#);
    assert!(header.contains("\ncount_instance *count_new(const count_imports *imports);\n"));
    assert!(header.contains("\nint count_call_add(count_instance *, int32_t a0, int32_t *result0);\n"));
    assert!(header.contains("\nvoid count_free(count_instance *);\n"));
}

#[test]
fn imports_that_would_have_one_name_are_escaped() {
    let header = header(
        r#"(import "a_b" "c" (func)) (import "a" "b_c" (func)) (import "a" "d" (func)) (import "a" "d" (func))
        (import "" "*/" (func))"#,
    );
    let fields: Vec<_> =
        header.lines().filter_map(|line| line.strip_prefix("    int (*")?.split(')').next()).collect();
    assert_eq!(fields, ["import_0a_5fb__c", "import_0a__b_5fc", "import_a_d", "import_0___2a_2f"]);
}

#[test]
fn what_c_cannot_give_is_refused() {
    for (module, expected) in [
        (r#"(import "a" "m" (memory 1))"#, "can give only functions"),
        (r#"(import "a" "f" (func (result funcref)))"#, "no reference can pass to C"),
        (r#"(import "a" "f" (func)) (import "a" "f" (func (param i32)))"#, "with two types"),
        (r#"(import "wasi_snapshot_preview1" "fd_write" (func))"#, "which is not WASI's"),
        ("(component)", "can only become an executable"),
    ] {
        let error = Compiler::new().compile_object(module, "a").unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    assert!(Compiler::new().directory(".", ".").compile_object("(module)", "a").is_err());
    assert!(Compiler::new().max_memory(1).compile_object("(memory 1)", "a").is_err());
}

#[test]
fn both_files_get_their_names_from_the_output() {
    let scratch = Scratch::new();
    scratch.write("my.lib.wat", "(module)");
    scratch.write("input.h", "(module)");
    scratch.wasmelt(&["compile", "my.lib.wat", "--emit", "object"]).prints("");
    scratch.shell("test -f my.lib.o && grep -c 'my_lib_new(' my.lib.h").prints("1\n");
    for (output, expected) in
        [("-", "needs the name of a file"), ("a.h", "the header too"), ("input.o", "is the input")]
    {
        scratch.wasmelt(&["compile", "input.h", "--emit", "object", "-o", output]).fails(&[expected]);
    }
}
