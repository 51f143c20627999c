//! Edits of a function that are valid only if its uses change with it.

use super::replacements::constant;
use crate::ir::{Const, Type};
use crate::testing::fuzz::case::{Call, Stage};
use crate::testing::fuzz::sexp::Sexp;

/// How many other variables each local is tried as.
const MERGES: usize = 3;

#[derive(Clone, Copy)]
pub enum Edit {
    /// Make the last call one of this function, and empty the function that it was of.
    CallFromOutside,
    /// Replace the body with zeros.
    Empty,
    /// Replace the body with a trap, which has any type.
    Trap,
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
    let mut edits = vec![Edit::Empty, Edit::Trap, Edit::CallFromOutside, Edit::CallDirectly];
    let items = field.items();
    for (local, declaration) in items.iter().enumerate().rev().filter(|(_, item)| item.is("local")) {
        let alike = (0..local).filter(|&other| is_variable_like(&items[other], declaration));
        edits.extend(alike.take(MERGES).map(|into| Edit::Merge { local, into }));
    }
    edits.extend((0..types(field, "result").len()).rev().map(Edit::RemoveResult));
    edits.push(Edit::RemoveResults);
    edits.extend((0..field.lists("param").count()).rev().map(Edit::RemoveParam));
    edits
}

/// Whether `item` declares a variable of the same type as `declaration` does.
fn is_variable_like(item: &Sexp, declaration: &Sexp) -> bool {
    item.is_any(&["param", "local"]) && item.items().last() == declaration.items().last()
}

impl Edit {
    /// Edits the function that is field number `field` of the module.
    pub fn apply(self, stage: &mut Stage, field: usize) {
        let function = &mut stage.module.items_mut()[field];
        let name = function.name().unwrap_or_default().to_owned();
        match self {
            Edit::Empty => empty(function),
            Edit::Trap => {
                function.items_mut().retain(is_header);
                function.items_mut().push(Sexp::parse("(unreachable)"));
            }
            Edit::CallFromOutside => call_from_outside(stage, field, name),
            Edit::CallDirectly => stage.module.visit_mut(&mut |sexp| call_directly(sexp, &name)),
            Edit::RemoveResults => {
                function.items_mut().retain(|item| !item.is("result"));
                function.items_mut().push(Sexp::parse("(br 0)"));
            }
            Edit::Merge { local, into } => merge(function, local, into),
            Edit::RemoveResult(position) => remove_result(function, position),
            Edit::RemoveParam(position) => remove_param(stage, field, &name, position),
        }
    }
}

/// The types in a function's `clause`s. Each is the widest of its kind.
fn types(function: &Sexp, clause: &str) -> Vec<Type> {
    function.lists(clause).flat_map(Sexp::items).filter_map(type_named).collect()
}

fn type_named(item: &Sexp) -> Option<Type> {
    use Type::*;
    if item.is("ref") {
        return Some(FuncRef);
    }
    let word = item.atom()?.trim_start_matches("null");
    [I32, I64, F32, F64, V128, FuncRef, ExternRef, ExnRef, AnyRef]
        .into_iter()
        .find(|ty| ty.to_string() == word)
}

/// Whether an item of a function is part of its name or its signature.
fn is_header(item: &Sexp) -> bool {
    item.atom().is_some() || item.is_any(&["type", "param", "result"])
}

fn empty(function: &mut Sexp) {
    let zeros = types(function, "result").into_iter().map(|ty| constant(ty, 0));
    function.items_mut().retain(is_header);
    function.items_mut().extend(zeros);
}

fn call_from_outside(stage: &mut Stage, field: usize, function: String) {
    let args = types(&stage.module.items()[field], "param").into_iter().map(Const::zero).collect();
    let Some(last) = stage.calls.last_mut().filter(|call| call.function != function) else { return };
    let caller = std::mem::replace(last, Call { function, args }).function;
    for field in stage.module.items_mut() {
        if field.is("func") && field.name() == Some(&caller) {
            empty(field);
        }
    }
}

fn call_directly(sexp: &mut Sexp, name: &str) {
    if !sexp.is_any(&["call_indirect", "call_ref"]) {
        return;
    }
    let items = sexp.items_mut();
    items.retain(|item| !is_header(item));
    // The last operand gave the callee.
    items.pop();
    items.splice(..0, [Sexp::Atom("call".into()), Sexp::Atom(format!("${name}").into())]);
}

fn merge(function: &mut Sexp, local: usize, into: usize) {
    let Some(old) = declared_name(function, local) else { return };
    let Some(new) = declared_name(function, into) else { return };
    function.items_mut().remove(local);
    function.visit_mut(&mut |sexp| {
        if *sexp == old {
            *sexp = new.clone();
        }
    });
}

/// The name in the declaration at `position` among the items of `function`.
fn declared_name(function: &Sexp, position: usize) -> Option<Sexp> {
    let name = function.items().get(position)?.name()?;
    Some(Sexp::Atom(format!("${name}").into()))
}

/// This takes the function's last items to be its results, one for each.
fn remove_result(function: &mut Sexp, position: usize) {
    let items = function.items_mut();
    let Some(clause) = items.iter().position(|item| item.is("result")) else { return };
    let result_count = items[clause].items().len() - 1;
    if position >= result_count {
        return;
    }
    let Some(operand) = items.len().checked_sub(result_count - position) else { return };
    if operand > clause {
        items.remove(operand);
        items[clause].items_mut().remove(1 + position);
    }
}

fn remove_param(stage: &mut Stage, field: usize, name: &str, position: usize) {
    // In both a function and a call, the keyword and the name come first.
    const FIRST: usize = 2;
    let function = &mut stage.module.items_mut()[field];
    let count = types(function, "param").len();
    let items = function.items_mut();
    if !items.get(FIRST + position).is_some_and(|item| item.is("param") && item.name().is_some()) {
        return;
    }
    let mut local = items.remove(FIRST + position);
    local.items_mut()[0] = Sexp::Atom("local".into());
    items.insert(items.iter().take_while(|item| is_header(item)).count(), local);

    for call in &mut stage.calls {
        if call.function == name && position < call.args.len() {
            call.args.remove(position);
        }
    }
    stage.module.visit_mut(&mut |sexp| {
        let is_its_call = sexp.is_any(&["call", "return_call"]) && sexp.name() == Some(name);
        if is_its_call && position < count && sexp.items().len() == FIRST + count {
            sexp.items_mut().remove(FIRST + position);
        }
    });
}
