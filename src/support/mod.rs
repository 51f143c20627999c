//! Small tools that know nothing of WebAssembly.

pub mod demangle;
pub mod escape;
mod grouped;
pub mod output;
pub mod progress;
mod reach;
mod reciprocal;
pub mod threads;
mod truncate;
mod union_find;

pub use grouped::Grouped;
pub use reach::reachable;
pub use reciprocal::Reciprocal;
pub use truncate::truncate;
pub use union_find::UnionFind;
