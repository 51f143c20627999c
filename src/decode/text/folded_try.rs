//! Rewriting the folded form of legacy `try`, which the `wast` crate does not parse, as the flat form.
//!
//! ```text
//! (try $l (do A) (catch $e B) (catch_all C))  =>  (end try $l     A   catch $e B   catch_all C )
//! (try $l (do A) (delegate $m))               =>  (nop try $l     A   delegate $m )
//! ```
//!
//! A folded instruction comes after its operands, so the result is still one expression, and may stand
//! wherever the `try` did. Blanks take the place of what goes, which keeps every line where it was. Linear.

use std::borrow::Cow;

use wast::lexer::{Lexer, TokenKind};

const END: &str = "end ";
const NOP: &str = "nop ";

pub struct Unfolded<'a> {
    pub text: Cow<'a, str>,
    /// The offsets in `text` of the keywords that were added, in order.
    additions: Vec<usize>,
}

impl<'a> Unfolded<'a> {
    /// What is malformed stays as it is, for the parser to report.
    pub fn new(source: &'a str) -> Self {
        let mut edits = if source.contains("try") { edits(source) } else { vec![] };
        if edits.is_empty() {
            return Unfolded { text: source.into(), additions: vec![] };
        }
        edits.sort_by_key(|edit| edit.offset);
        let mut text = String::new();
        let mut additions = vec![];
        let mut copied = 0;
        for Edit { offset, change } in edits {
            text += &source[copied..offset];
            copied = offset;
            match change {
                Change::Add(keyword) => {
                    additions.push(text.len());
                    text += keyword;
                }
                Change::Blank(len) => {
                    text += &" ".repeat(len);
                    copied += len;
                }
            }
        }
        text += &source[copied..];
        Unfolded { text: text.into(), additions }
    }

    /// What `error`, which is about the text, says, with its line and column in the source.
    pub fn describe(&self, error: &wast::Error) -> String {
        let (line, column) = error.span().linecol_in(&self.text);
        let offset = error.span().offset();
        let line_so_far = offset.saturating_sub(column)..offset;
        let added = self.additions.iter().filter(|addition| line_so_far.contains(addition)).count();
        format!(
            "line {}, column {}: {}",
            line + 1,
            column.saturating_sub(added * END.len()) + 1,
            error.message()
        )
    }
}

struct Edit {
    offset: usize,
    change: Change,
}

enum Change {
    Add(&'static str),
    /// Turns this many bytes into spaces.
    Blank(usize),
}

/// What a list in parentheses is.
#[derive(Clone, Copy)]
enum List {
    /// One that has only just begun, at this offset.
    New(usize),
    /// A `try` whose keyword is at this offset, before its `do`.
    TryHead(usize),
    /// The same after its `do`, with the keyword that is to stand for it.
    Try(usize, &'static str),
    /// A `do`, `catch`, `catch_all` or `delegate`, which loses its parentheses.
    Part,
    Other,
}

fn edits(source: &str) -> Vec<Edit> {
    let mut lexer = Lexer::new(source);
    lexer.allow_confusing_unicode(true);
    let mut edits = vec![];
    let mut open = vec![];
    for token in lexer.iter(0).map_while(Result::ok) {
        let offset = token.offset;
        if matches!(token.kind, TokenKind::Whitespace | TokenKind::LineComment | TokenKind::BlockComment) {
            continue;
        }
        if let Some(List::New(start)) = open.pop_if(|list| matches!(list, List::New(_))) {
            let list = classify(token.src(source), offset, open.last_mut());
            if let List::Part = list {
                edits.push(Edit { offset: start, change: Change::Blank(1) });
                if token.src(source) == "do" {
                    edits.push(Edit { offset, change: Change::Blank("do".len()) });
                }
            }
            open.push(list);
        }
        match token.kind {
            TokenKind::LParen => open.push(List::New(offset)),
            TokenKind::RParen => match open.pop() {
                Some(List::Part) => edits.push(Edit { offset, change: Change::Blank(1) }),
                Some(List::Try(offset, keyword)) => edits.push(Edit { offset, change: Change::Add(keyword) }),
                _ => {}
            },
            _ => {}
        }
    }
    edits
}

/// What the list is whose first token, at `offset`, is `head`. Its parent learns of it too.
fn classify(head: &str, offset: usize, parent: Option<&mut List>) -> List {
    if head == "try" {
        return List::TryHead(offset);
    }
    let Some(parent) = parent else { return List::Other };
    match (*parent, head) {
        (List::TryHead(start), "do") => *parent = List::Try(start, END),
        (List::Try(start, END), "delegate") => *parent = List::Try(start, NOP),
        (List::Try(_, END), "catch" | "catch_all") => {}
        _ => return List::Other,
    }
    List::Part
}
