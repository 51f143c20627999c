//! The names that a script gives to its modules and instances.

use rustc_hash::FxHashMap;
use wast::token::Id;

use super::outcome::{Outcome, fail};

/// Modules or instances by name, and the latest one, which a directive means when it gives no name. One that
/// could not be made is kept as its setback, which every use then shares.
pub struct Scope<'a, T> {
    named: FxHashMap<&'a str, Outcome<T>>,
    latest: Option<Outcome<T>>,
}

impl<'a, T: Clone> Scope<'a, T> {
    pub fn new() -> Self {
        Scope { named: FxHashMap::default(), latest: None }
    }

    /// Returns the outcome of the directive that made the item.
    pub fn bind(&mut self, name: Option<Id<'a>>, item: Outcome<T>) -> Outcome {
        if let Some(name) = name {
            self.named.insert(name.name(), item.clone());
        }
        self.latest = Some(item.clone());
        item.map(drop)
    }

    pub fn find(&self, name: Option<Id>) -> Outcome<T> {
        let item = match name {
            Some(name) => self.named.get(name.name()),
            None => self.latest.as_ref(),
        };
        match (item, name) {
            (Some(item), _) => item.clone(),
            (None, Some(name)) => fail(format!("there is no module ${}", name.name())),
            (None, None) => fail("there is no module yet"),
        }
    }

    pub fn take_latest(&mut self) -> Option<T> {
        self.latest.take()?.ok()
    }

    pub fn named(&self) -> impl Iterator<Item = &T> {
        self.named.values().flatten()
    }
}
