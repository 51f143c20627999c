//! Edits of a function that are valid only if its uses change with it.

use super::replacements::constant;
use crate::ir::{Const, Type};
use crate::testing::fuzz::case::{Call, Case};
use crate::testing::fuzz::sexp::Sexp;

/// How many other variables each local is tried as.
const MERGES: usize = 3;

#[derive(Clone, Copy)]
pub enum Edit {
    /// Make the last call one of this function, and empty the function that it was of.
    CallFromOutside,
    /// Replace the body with zeros.
    Empty,
    /// Turn indirect calls into calls of this function.
    CallDirectly,
    /// Drop the results, leaving the effects.
    RemoveResults,
    /// Remove the result at this position, with the operand that gives it.
    RemoveResult(usize),
    /// Turn the parameter at this position into a local.
    RemoveParam(usize),
    /// Use one variable in place of another. Each is given as a position among the function's items.
    Merge { local: usize, into: usize },
}

/// The edits to try on a field of the module, in order. One that an earlier edit has outdated does no harm.
pub fn edits(field: &Sexp) -> Vec<Edit> {
    if !field.is("func") {
        return vec![];
    }
    let mut edits = vec![Edit::Empty, Edit::CallFromOutside, Edit::CallDirectly];
    let declared = |position: &usize| ["param", "local"].iter().any(|word| field.items()[*position].is(word));
    for local in (0..field.items().len()).rev().filter(|&position| field.items()[position].is("local")) {
        let is_alike =
            |into: &usize| field.items()[*into].items().last() == field.items()[local].items().last();
        let alike = (0..local).filter(declared).filter(is_alike);
        edits.extend(alike.take(MERGES).map(|into| Edit::Merge { local, into }));
    }
    edits.extend((0..types(field, "result").len()).rev().map(Edit::RemoveResult));
    edits.push(Edit::RemoveResults);
    edits.extend(
        (0..field.items().iter().filter(|item| item.is("param")).count()).rev().map(Edit::RemoveParam),
    );
    edits
}

impl Edit {
    /// Edits the function that is field number `field` of the module.
    pub fn apply(self, case: &mut Case, field: usize) {
        let function = &mut case.module.items_mut()[field];
        let name = function.name().unwrap_or_default().to_owned();
        match self {
            Edit::Empty => empty(function),
            Edit::CallFromOutside => call_from_outside(case, field, name),
            Edit::CallDirectly => case.module.visit_mut(&mut |sexp| call_directly(sexp, &name)),
            Edit::RemoveResults => {
                function.items_mut().retain(|item| !item.is("result"));
                function.items_mut().push(Sexp::parse("(br 0)"));
            }
            Edit::Merge { local, into } => merge(function, local, into),
            Edit::RemoveResult(position) => remove_result(function, position),
            Edit::RemoveParam(position) => remove_param(case, field, &name, position),
        }
    }
}

/// The types in a function's `clause`s.
fn types(function: &Sexp, clause: &str) -> Vec<Type> {
    use Type::*;
    let words =
        function.items().iter().filter(|item| item.is(clause)).flat_map(Sexp::items).filter_map(Sexp::atom);
    let named = |word| {
        [I32, I64, F32, F64, V128, FuncRef, ExternRef, ExnRef].into_iter().find(|ty| ty.to_string() == word)
    };
    words.filter_map(named).collect()
}

fn empty(function: &mut Sexp) {
    let zeros = types(function, "result").into_iter().map(|ty| constant(ty, 0));
    function.items_mut().retain(|item| item.atom().is_some() || item.is("param") || item.is("result"));
    function.items_mut().extend(zeros);
}

fn call_from_outside(case: &mut Case, field: usize, function: String) {
    let args = types(&case.module.items()[field], "param").into_iter().map(Const::zero).collect();
    let Some(last) = case.calls.last_mut().filter(|call| call.function != function) else { return };
    let caller = std::mem::replace(last, Call { function, args }).function;
    let is_caller = |field: &&mut Sexp| field.is("func") && field.name() == Some(&caller);
    case.module.items_mut().iter_mut().filter(is_caller).for_each(empty);
}

fn call_directly(sexp: &mut Sexp, name: &str) {
    if sexp.is("call_indirect") || sexp.is("call_ref") {
        let items = sexp.items_mut();
        items.retain(|item| {
            item.atom().is_none() && !["type", "param", "result"].iter().any(|word| item.is(word))
        });
        items.pop();
        items.splice(..0, [Sexp::Atom("call".into()), Sexp::Atom(format!("${name}"))]);
    }
}

fn merge(function: &mut Sexp, local: usize, into: usize) {
    let name =
        |position| Some(Sexp::Atom(format!("${}", function.items().get(position).and_then(Sexp::name)?)));
    let (Some(old), Some(new)) = (name(local), name(into)) else { return };
    function.items_mut().remove(local);
    function.visit_mut(&mut |sexp| {
        if *sexp == old {
            *sexp = new.clone();
        }
    });
}

fn remove_result(function: &mut Sexp, position: usize) {
    let items = function.items_mut();
    let Some(clause) = items.iter().position(|item| item.is("result")) else { return };
    let later = items[clause].items().len().checked_sub(position + 2);
    if let Some(operand) =
        later.and_then(|later| items.len().checked_sub(later + 1)).filter(|&at| at > clause)
    {
        items.remove(operand);
        items[clause].items_mut().remove(1 + position);
    }
}

fn remove_param(case: &mut Case, field: usize, name: &str, position: usize) {
    let function = &mut case.module.items_mut()[field];
    let count = types(function, "param").len();
    let items = function.items_mut();
    let Some(mut local) =
        items.get(2 + position).filter(|item| item.is("param") && item.name().is_some()).cloned()
    else {
        return;
    };
    items.remove(2 + position);
    local.items_mut()[0] = Sexp::Atom("local".into());
    let header = |item: &&Sexp| item.atom().is_some() || item.is("param") || item.is("result");
    items.insert(items.iter().take_while(header).count(), local);

    for call in case.calls.iter_mut().filter(|call| call.function == name && position < call.args.len()) {
        call.args.remove(position);
    }
    case.module.visit_mut(&mut |sexp| {
        if (sexp.is("call") || sexp.is("return_call"))
            && sexp.name() == Some(name)
            && sexp.items().len() == 2 + count
        {
            sexp.items_mut().remove(2 + position);
        }
    });
}
