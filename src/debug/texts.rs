//! The names of functions and files, each kept once.

use std::ops::Index;

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;

use crate::support::demangle::readable;
use crate::support::escape::printable;

/// No longer path can be opened.
const MAX_PATH: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Text(u32);
entity_impl!(Text, "text");

/// Each is printable and of bounded length.
#[derive(Default)]
pub struct Texts {
    texts: PrimaryMap<Text, String>,
    ids: FxHashMap<String, Text>,
}

impl Texts {
    pub fn function(&mut self, symbol: &str) -> Text {
        self.intern(readable(symbol))
    }

    pub fn file(&mut self, path: &str) -> Text {
        let end = &path[path.ceil_char_boundary(path.len().saturating_sub(MAX_PATH))..];
        self.intern(printable(end).to_string())
    }

    fn intern(&mut self, text: String) -> Text {
        *self.ids.entry(text).or_insert_with_key(|text| self.texts.push(text.clone()))
    }
}

impl Index<Text> for Texts {
    type Output = str;

    fn index(&self, text: Text) -> &str {
        &self.texts[text]
    }
}
