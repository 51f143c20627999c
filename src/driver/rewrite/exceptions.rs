//! Telling the two forms of exception handling apart. They are one feature to `wasm-opt`, and share their tags.

use anyhow::Result;
use wasmparser::{Operator, Parser, Payload};

/// The forms that a module's code uses. `throw` belongs to both, and counts for neither.
#[derive(Clone, Copy, Default)]
pub struct Forms {
    /// `try`, which any `catch`, `delegate` and `rethrow` is in.
    pub legacy: bool,
    /// `try_table` and `throw_ref`.
    pub exnref: bool,
}

impl Forms {
    pub fn used_by(bytes: &[u8]) -> Result<Forms> {
        let mut forms = Forms::default();
        for payload in Parser::new(0).parse_all(bytes) {
            let Payload::CodeSectionEntry(body) = payload? else { continue };
            for operator in body.get_operators_reader()? {
                match operator? {
                    Operator::Try { .. } => forms.legacy = true,
                    Operator::TryTable { .. } | Operator::ThrowRef => forms.exnref = true,
                    _ => {}
                }
            }
        }
        Ok(forms)
    }
}
