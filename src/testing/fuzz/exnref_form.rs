//! Writing a case's legacy exception handling with `try_table`, which is the only form that wasmtime runs.
//!
//! It works on the text, by the definitions of the two proposals, and shares nothing with wasmelt's decoder:
//!
//! ```text
//! (try $l (do A) (catch $t B))      (block $l
//!                                     (block $l.0 (try_table (catch $t $l.0) A (br $l)) (unreachable))
//!                                     B (br $l))
//! (try $l (do A) (delegate $m))     (block $l (try_table (catch_all_ref $m.delegated) A))
//! (rethrow $l)                      (throw_ref (local.get $l.exception))
//! ```
//!
//! A `block` or a part of a `try` that is delegated to throws the exception again just inside itself. Labels
//! must be names, each used once in its function.

use rustc_hash::{FxHashMap, FxHashSet};

use super::case::Case;
use super::sexp::{Sexp, spaced};

impl Case {
    /// The same program without legacy exception handling, if it has any.
    pub fn in_exnref_form(&self) -> Option<Case> {
        if !self.stages.iter().any(|stage| has_try(&stage.module)) {
            return None;
        }
        let mut case = self.clone();
        for stage in &mut case.stages {
            translate(&mut stage.module, || true);
        }
        Some(case)
    }
}

fn has_try(sexp: &Sexp) -> bool {
    sexp.is("try") || sexp.items().iter().any(has_try)
}

/// Translates each function of `module` with a `try` for which `is_chosen` says so.
pub fn translate(module: &mut Sexp, mut is_chosen: impl FnMut() -> bool) {
    let mut payloads = FxHashMap::default();
    let imported_tags = module.lists("import").flat_map(|import| import.lists("tag"));
    for tag in module.lists("tag").chain(imported_tags) {
        let types: Vec<_> = tag.lists("param").flat_map(|param| &param.items()[1..]).collect();
        payloads.insert(tag.name().unwrap_or_default().to_owned(), spaced(types).to_string());
    }
    for function in module.items_mut() {
        if function.is("func") && has_try(function) && is_chosen() {
            *function = Translator::new(&payloads, function).function(function);
        }
    }
}

struct Translator<'a> {
    /// The types of each tag's values.
    payloads: &'a FxHashMap<String, String>,
    /// The labels that a `rethrow` names, and those that a `delegate` does.
    rethrown: Vec<String>,
    delegated_to: FxHashSet<String>,
}

impl<'a> Translator<'a> {
    fn new(payloads: &'a FxHashMap<String, String>, function: &mut Sexp) -> Self {
        let mut translator = Translator { payloads, rethrown: vec![], delegated_to: FxHashSet::default() };
        function.visit_mut(&mut |sexp| match sexp.name() {
            Some(label) if sexp.is("rethrow") => translator.rethrown.push(label.into()),
            Some(label) if sexp.is("delegate") => _ = translator.delegated_to.insert(label.into()),
            _ => {}
        });
        translator.rethrown.sort_unstable();
        translator.rethrown.dedup();
        translator
    }

    fn function(&self, function: &Sexp) -> Sexp {
        let (header, code) = split_header(function);
        let locals = self.rethrown.iter().map(|label| format!("(local ${label}.exception exnref)"));
        Sexp::parse(&format!("({} {} {})", spaced(header), spaced(locals), self.sequence(code)))
    }

    fn sequence(&self, items: &[Sexp]) -> String {
        items.iter().map(|item| self.item(item)).collect::<Vec<_>>().join(" ")
    }

    fn item(&self, item: &Sexp) -> String {
        let label = item.name().unwrap_or_default();
        if let Some(atom) = item.atom() {
            atom.into()
        } else if item.is("try") {
            self.attempt(item, label)
        } else if item.is("rethrow") {
            format!("(throw_ref (local.get ${label}.exception))")
        } else if item.is("block") {
            let (header, code) = split_header(item);
            format!("({} {})", spaced(header), self.just_inside(label, "", code))
        } else {
            format!("({})", self.sequence(item.items()))
        }
    }

    /// `code` as the contents of the construct `label`. It finds values of the types `params` on the stack.
    fn just_inside(&self, label: &str, params: &str, code: &[Sexp]) -> String {
        let code = self.sequence(code);
        if !self.delegated_to.contains(label) {
            return code;
        }
        format!(
            "(block ${label}.delegated (param {params}) (result exnref) {code} (br ${label})) (throw_ref)"
        )
    }

    fn attempt(&self, attempt: &Sexp, label: &str) -> String {
        let results = spaced(Vec::from_iter(attempt.lists("result")));
        let code = attempt.lists("do").next().map_or(&[][..], |body| &body.items()[1..]);
        let body = self.just_inside(label, "", code);
        if let Some(target) = attempt.lists("delegate").find_map(Sexp::name) {
            return format!(
                "(block ${label} {results} (try_table {results} (catch_all_ref ${target}.delegated) {body}))"
            );
        }

        let keep = format!("(local.set ${label}.exception)");
        let is_rethrown = self.rethrown.iter().any(|rethrown| rethrown == label);
        let (suffix, reference, keep) = if is_rethrown { ("_ref", "exnref", &*keep) } else { ("", "", "") };
        let mut clauses = String::new();
        let mut blocks = String::new();
        let mut handlers = String::new();
        for (index, arm) in
            attempt.inner_lists().filter(|part| part.is_any(&["catch", "catch_all"])).enumerate()
        {
            let (payload, code) = match arm.name() {
                Some(tag) => {
                    clauses += &format!("(catch{suffix} ${tag} ${label}.{index})");
                    (self.payloads.get(tag).map_or("", String::as_str), &arm.items()[2..])
                }
                None => {
                    clauses += &format!("(catch_all{suffix} ${label}.{index})");
                    ("", &arm.items()[1..])
                }
            };
            blocks.insert_str(0, &format!("(block ${label}.{index} (result {payload} {reference})"));
            handlers += &format!(") {keep} {} (br ${label})", self.just_inside(label, payload, code));
        }
        format!(
            "(block ${label} {results} {blocks} (try_table {clauses} {body} (br ${label})) (unreachable) {handlers})"
        )
    }
}

/// The keyword, the name and the declarations of a function or a block, and its code.
fn split_header(list: &Sexp) -> (&[Sexp], &[Sexp]) {
    let is_declaration = |item: &&Sexp| item.is_any(&["export", "type", "param", "result", "local"]);
    let start = if list.name().is_some() { 2 } else { 1 };
    list.items().split_at(start + list.items()[start..].iter().take_while(is_declaration).count())
}
