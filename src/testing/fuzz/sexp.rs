//! WebAssembly text as a tree of lists, which is the form in which cases are edited and shown.

use std::fmt::{self, Write};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use wast::lexer::{Lexer, TokenKind};

/// The width that [`Sexp::pretty`] fills.
const WIDTH: usize = 110;

/// Lists that mean nothing when they are empty.
const OPTIONAL: [&str; 4] = ["param", "result", "local", "else"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Sexp {
    /// A module has thousands of atoms but few different ones, so equal ones share their text.
    Atom(Rc<str>),
    List(Vec<Sexp>),
}

impl Sexp {
    /// Reads one list that a generator wrote, leaving out its comments and its empty declarations.
    pub fn parse(text: &str) -> Sexp {
        let mut atoms: FxHashMap<&str, Rc<str>> = FxHashMap::default();
        // The items of all the open lists, and where those of each one start.
        let mut items = vec![];
        let mut starts = vec![];
        for token in Lexer::new(text).iter(0) {
            let token = token.expect("generated text has only valid tokens");
            match token.kind {
                TokenKind::Whitespace | TokenKind::LineComment | TokenKind::BlockComment => {}
                TokenKind::LParen => starts.push(items.len()),
                TokenKind::RParen => {
                    let start = starts.pop().expect("a list is open");
                    let list = Sexp::List(items.drain(start..).collect());
                    if !list.is_empty_declaration() {
                        items.push(list);
                    }
                }
                _ => {
                    let word = token.src(text);
                    items.push(Sexp::Atom(atoms.entry(word).or_insert_with(|| word.into()).clone()));
                }
            }
        }
        assert!(starts.is_empty() && items.len() == 1, "generated text is one list");
        items.remove(0)
    }

    fn is_empty_declaration(&self) -> bool {
        self.items().len() == 1 && self.is_any(&OPTIONAL)
    }

    pub fn atom(&self) -> Option<&str> {
        match self {
            Sexp::Atom(text) => Some(text),
            Sexp::List(_) => None,
        }
    }

    /// The items of a list. An atom has none.
    pub fn items(&self) -> &[Sexp] {
        match self {
            Sexp::Atom(_) => &[],
            Sexp::List(items) => items,
        }
    }

    pub fn items_mut(&mut self) -> &mut Vec<Sexp> {
        match self {
            Sexp::Atom(atom) => panic!("`{atom}` is not a list"),
            Sexp::List(items) => items,
        }
    }

    /// The items of a list that are lists themselves.
    pub fn inner_lists(&self) -> impl Iterator<Item = &Sexp> {
        self.items().iter().filter(|item| item.atom().is_none())
    }

    /// Those of them that start with `keyword`.
    pub fn lists(&self, keyword: &str) -> impl Iterator<Item = &Sexp> {
        self.items().iter().filter(move |item| item.is(keyword))
    }

    /// Whether this is a list that starts with `keyword`.
    pub fn is(&self, keyword: &str) -> bool {
        self.items().first().and_then(Sexp::atom) == Some(keyword)
    }

    pub fn is_any(&self, keywords: &[&str]) -> bool {
        keywords.iter().any(|keyword| self.is(keyword))
    }

    /// The `name` of `(keyword $name ...)`.
    pub fn name(&self) -> Option<&str> {
        self.items().get(1)?.atom()?.strip_prefix('$')
    }

    /// What is between the quotes of the item at `position`, if that is a string.
    pub fn string_at(&self, position: usize) -> Option<&str> {
        self.items().get(position)?.atom()?.strip_prefix('"')?.strip_suffix('"')
    }

    /// Calls `visit` on this and on everything inside it, outermost first.
    pub fn visit_mut(&mut self, visit: &mut impl FnMut(&mut Sexp)) {
        visit(self);
        if let Sexp::List(items) = self {
            for item in items {
                item.visit_mut(visit);
            }
        }
    }

    /// The text, with each list that is too long for a line broken into indented ones.
    pub fn pretty(&self) -> String {
        let mut text = String::new();
        self.lay_out(&mut text, 0);
        text
    }

    fn lay_out(&self, text: &mut String, indent: usize) {
        let flat = self.to_string();
        if self.atom().is_some() || (indent + flat.len() <= WIDTH && !self.is("module")) {
            return text.push_str(&flat);
        }
        *text += &format!("({}", self.items()[0]);
        for [previous, item] in self.items().array_windows() {
            let flat = item.to_string();
            let column = text.lines().last().map_or(0, str::len);
            if item.runs_on(previous) && column + 1 + flat.len() <= WIDTH {
                *text += &format!(" {flat}");
            } else {
                *text += &format!("\n{:1$}", "", indent + 2);
                item.lay_out(text, indent + 2);
            }
        }
        text.push(')');
    }

    /// Whether this reads well on the line of the item before it.
    fn runs_on(&self, previous: &Sexp) -> bool {
        let pops = self.is_any(&["drop", "local.set"]) && self.inner_lists().count() == 0;
        let is_function_header = self.is_any(&["param", "result"]) || self.is_inline_export();
        pops || self.atom().is_some() || is_function_header || (self.is("local") && previous.is("local"))
    }

    fn is_inline_export(&self) -> bool {
        self.is("export") && self.inner_lists().count() == 0
    }
}

/// The text on one line.
impl fmt::Display for Sexp {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Sexp::Atom(text) => f.write_str(text),
            Sexp::List(items) => {
                f.write_char('(')?;
                spaced(items).fmt(f)?;
                f.write_char(')')
            }
        }
    }
}

/// `items`, with a space between each and the next.
pub fn spaced<T: fmt::Display>(items: impl IntoIterator<Item = T> + Clone) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        for (position, item) in items.clone().into_iter().enumerate() {
            if position > 0 {
                f.write_char(' ')?;
            }
            item.fmt(f)?;
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_go_and_strings_stay() {
        let parsed = Sexp::parse("(data (;0;) \"(a ;; b\" ;; end\n (i32.const 1))");
        assert_eq!(parsed.to_string(), "(data \"(a ;; b\" (i32.const 1))");
    }

    #[test]
    fn only_long_lists_are_broken() {
        let statement = format!("(call $g {})", "(i32.const 1) ".repeat(6).trim());
        let module = Sexp::parse(&format!("(module (memory 1) (func $f (param i32) {statement} (nop)))"));
        let expected = format!("(module\n  (memory 1)\n  (func $f (param i32)\n    {statement}\n    (nop)))");
        assert_eq!(module.pretty(), expected);
    }
}
