//! The intermediate representation: a whole module in SSA form.

mod module;
mod types;

pub use module::*;
pub use types::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Prim {}
