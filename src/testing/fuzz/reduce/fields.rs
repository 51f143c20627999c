//! Removing a field from the structs that have it, and its operand from each `struct.new` of those.

use rustc_hash::FxHashMap;

use crate::testing::fuzz::case::Case;
use crate::testing::fuzz::sexp::Sexp;

/// In a `struct.new`, the keyword and the type's name come first.
const FIRST: usize = 2;

/// The definitions of a module's types, in recursion groups or not.
fn types(module: &Sexp) -> impl Iterator<Item = &Sexp> {
    module.lists("type").chain(module.lists("rec").flat_map(|group| group.lists("type")))
}

/// The fields of a type, if it is a struct.
fn fields(ty: &Sexp) -> impl Iterator<Item = &Sexp> {
    let subtype = ty.lists("sub").next().unwrap_or(ty);
    subtype.lists("struct").flat_map(|composite| composite.lists("field"))
}

/// The names of all fields. A subtype gives an inherited field the name that it has in the parent.
pub fn names(case: &Case) -> Vec<String> {
    let mut names = vec![];
    for ty in case.stages.iter().flat_map(|stage| types(&stage.module)) {
        names.extend(fields(ty).filter_map(Sexp::name).map(String::from));
    }
    names.sort();
    names.dedup();
    names
}

/// The result is valid only if no code reads or writes the field.
pub fn remove(case: &mut Case, name: &str) {
    for stage in &mut case.stages {
        let mut positions = FxHashMap::default();
        for ty in types(&stage.module) {
            if let Some(position) = fields(ty).position(|field| field.name() == Some(name)) {
                positions.insert(ty.name().unwrap_or_default().to_owned(), FIRST + position);
            }
        }
        stage.module.visit_mut(&mut |sexp| {
            if sexp.is("struct") {
                sexp.items_mut().retain(|field| field.name() != Some(name));
            } else if sexp.is("struct.new")
                && let Some(&position) = sexp.name().and_then(|ty| positions.get(ty))
                && position < sexp.items().len()
            {
                sexp.items_mut().remove(position);
            }
        });
    }
}
