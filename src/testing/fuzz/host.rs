//! The one function that a case may import: it calls the function that it is given.
//!
//! To an optimizer it is an unknown import through which the module is entered again, so anything that an
//! escaped function touches may change across it.

use super::sexp::Sexp;

/// The field of a module that imports it.
pub const IMPORT: &str = r#"(import "host" "call" (func $host (param funcref)))"#;

const TABLE: &str = "(table $host 1 funcref)";
const FUNCTION: &str = "(func $host (param funcref) \
    (table.set $host (i32.const 0) (local.get 0)) (call_indirect $host (i32.const 0)))";

/// The lines of a script that satisfy the imports of `module`.
pub fn commands(module: &Sexp) -> String {
    if !module.items().iter().any(|field| field.is("import")) {
        return String::new();
    }
    format!("(module {TABLE} {FUNCTION} (export \"call\" (func $host)))\n(register \"host\")\n")
}

/// Defines the function in `module`, if that imports it.
pub fn absorb(module: &mut Sexp) {
    let fields = module.items_mut();
    if let Some(import) = fields.iter().position(|field| field.is("import")) {
        fields.remove(import);
        fields.extend([TABLE, FUNCTION].map(Sexp::parse));
    }
}
