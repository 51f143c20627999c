//! What might take the place of one instruction, or of one of its immediates.

use crate::ir::{Const, Type};
use crate::testing::fuzz::case::literal;
use crate::testing::fuzz::sexp::Sexp;

/// Lists that are part of an instruction or a function, and not instructions themselves.
const CLAUSES: [&str; 16] = [
    "param",
    "result",
    "local",
    "type",
    "then",
    "else",
    "field",
    "mut",
    "ref",
    "offset",
    "catch",
    "catch_ref",
    "catch_all",
    "catch_all_ref",
    "do",
    "delegate",
];

const NUMBERS: [Type; 5] = [Type::I32, Type::I64, Type::F32, Type::F64, Type::V128];

/// With more operands than this, their own are too many to try.
const FEW_OPERANDS: usize = 3;

/// How many of a list's first items say what it is, and so must stay: its keyword and its name.
pub fn header_len(items: &[Sexp]) -> usize {
    let is_named = items.get(1).and_then(Sexp::atom).is_some_and(|atom| atom.starts_with('$'));
    let lists_labels = items[0].atom() == Some("br_table");
    if is_named && !lists_labels { 2 } else { 1 }
}

fn is_instruction(sexp: &Sexp) -> bool {
    sexp.atom().is_none() && !sexp.is_any(&CLAUSES)
}

fn instructions(list: &Sexp) -> Vec<Sexp> {
    list.items().iter().filter(|item| is_instruction(item)).cloned().collect()
}

/// Sequences that might do in place of `item`, the most drastic first.
pub fn simpler(item: &Sexp) -> Vec<Vec<Sexp>> {
    if let Some(atom) = item.atom() {
        let is_number = atom.starts_with(|c: char| c.is_ascii_digit() || c == '-');
        let simple: &[&str] = if is_number { &["0", "1", "-1"] } else { &[] };
        return simple.iter().map(|&number| vec![Sexp::Atom(number.into())]).collect();
    }
    if !is_instruction(item) {
        return vec![];
    }
    let mut candidates = vec![];
    for ty in NUMBERS {
        candidates.extend([0, 1].map(|value| vec![constant(ty, value)]));
    }
    candidates.push(vec![constant(Type::FuncRef, 0)]);
    candidates.extend(simpler_references(item).iter().map(|text| vec![Sexp::parse(text)]));
    // An operand, or an operand's operand, as the value or for its effects alone.
    let operands = instructions(item);
    if !item.is_any(&["block", "loop", "try_table"]) {
        let mut parts = operands.clone();
        if operands.len() <= FEW_OPERANDS {
            parts.extend(operands.iter().flat_map(instructions));
        }
        for part in parts {
            candidates.push(vec![part.clone()]);
            candidates.push(vec![Sexp::List(vec![Sexp::Atom("drop".into()), part])]);
        }
    }
    // The contents of a block, or of one arm of an `if`, or the body of a `try`.
    candidates
        .extend(item.items().iter().filter(|arm| arm.is_any(&["then", "else", "do"])).map(instructions));
    if item.is("br_if")
        && let Some((_condition, values)) = operands.split_last()
    {
        candidates.push(values.to_vec());
    }
    candidates.push(operands);
    if item.is("local.set") && item.items().len() == 2 {
        candidates.push(vec![Sexp::parse("(drop)")]);
    }
    candidates
}

/// What might do for an instruction that gives a reference to an object.
fn simpler_references(item: &Sexp) -> Vec<String> {
    let mut references =
        Vec::from(["(ref.null none)", "(ref.null noextern)", "(ref.i31 (i32.const 0))"].map(String::from));
    if let (Some(keyword), Some(ty)) = (item.items()[0].atom(), item.name()) {
        if keyword.starts_with("struct.new") {
            references.push(format!("(struct.new_default ${ty})"));
        } else if keyword.starts_with("array.new") {
            references.push(format!("(array.new_default ${ty} (i32.const 4))"));
        }
    }
    references
}

/// The instruction for a small number.
pub fn constant(ty: Type, value: u8) -> Sexp {
    let bits = match ty {
        Type::F32 => f32::from(value).to_bits().into(),
        Type::F64 => f64::from(value).to_bits().into(),
        _ => value.into(),
    };
    Sexp::parse(&literal(Const::new(ty, bits)).to_string())
}
