//! From a module to a better module.

use std::fmt;

use super::{Error, Profile, binary};
use crate::driver::rewrite::{self, Options, Subject};
use crate::settings::OptLevel;

/// Optimizes modules into other modules, as `wasmelt opt` does.
///
/// The output behaves as the input does, traps included, and uses no feature that the input does not.
///
/// ```
/// let module = r#"(func (export "answer") (result i32) (i32.mul (i32.const 6) (i32.const 7)))"#;
/// let optimized = wasmelt::Optimizer::new().for_size(true).optimize(module)?;
/// // The whole body is `i32.const 42`.
/// assert!(optimized.bytes().ends_with(&[0x41, 42, 0x0b]));
/// # Ok::<(), wasmelt::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Optimizer {
    options: Options,
}

impl Optimizer {
    /// An optimizer that aims at speed, and keeps every export and every custom section that stays true.
    pub fn new() -> Optimizer {
        Optimizer::default()
    }

    /// Sets how hard to optimize.
    pub fn level(&mut self, level: OptLevel) -> &mut Optimizer {
        self.options.settings.level = level;
        self
    }

    /// Sets whether to aim at small code rather than fast code.
    pub fn for_size(&mut self, for_size: bool) -> &mut Optimizer {
        self.options.settings.for_size = for_size;
        self
    }

    /// Sets whether to take the module for a WASI command, whose `_start` runs once. Its other exports then
    /// go, apart from its memory.
    pub fn command(&mut self, command: bool) -> &mut Optimizer {
        self.options.command = command;
        self
    }

    /// Sets whether to write legacy `try` and `catch` as `try_table`. The output may then use reference types
    /// and multiple values, even if the input does not.
    pub fn translate_to_exnref(&mut self, translate: bool) -> &mut Optimizer {
        self.options.translate_to_exnref = translate;
        self
    }

    /// Sets whether to leave out names, DWARF and source maps.
    pub fn strip_debug(&mut self, strip: bool) -> &mut Optimizer {
        const DEBUG: [Subject; 3] = [Subject::Names, Subject::Dwarf, Subject::SourceMap];
        self.options.stripped.retain(|subject| !DEBUG.contains(subject));
        if strip {
            self.options.stripped.extend(DEBUG);
        }
        self
    }

    /// Sets whether to write DWARF for the new code if the input has it: lines, functions and inlined calls, but no
    /// variables. Code from different lines is then not merged, so the output may be a little larger.
    pub fn keep_lines(&mut self, keep: bool) -> &mut Optimizer {
        self.options.keep_lines = keep;
        self
    }

    /// Inlines and orders by the counts of training runs, and writes branch hints from them.
    pub fn profile_use(&mut self, profile: &Profile) -> &mut Optimizer {
        self.options.settings.guide = Some(profile.guide());
        self
    }

    /// Optimizes a module, or each core module of a component, in the binary or the text format.
    ///
    /// # Errors
    /// Fails if the module is invalid, unsupported or too large, if it is an object file that has yet to be
    /// linked, if it was to be a [command](Self::command) and is none, or if the profile is of another module.
    pub fn optimize(&self, module: impl AsRef<[u8]>) -> Result<Optimized, Error> {
        let binary = binary(module.as_ref()).map_err(Error::new)?;
        rewrite::optimize(&binary, &self.options).map(Optimized).map_err(Error::new)
    }
}

/// An optimized module.
pub struct Optimized(rewrite::Optimized);

impl Optimized {
    /// The module in the binary format.
    pub fn bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    /// What a person should know about the output, such as that debug sections were dropped. The wording may
    /// change from one version to the next.
    pub fn notes(&self) -> impl Iterator<Item = &str> {
        self.0.notes.iter().map(String::as_str)
    }
}

impl fmt::Debug for Optimized {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let rewrite::Optimized { bytes, notes, .. } = &self.0;
        f.debug_struct("Optimized").field("len", &bytes.len()).field("notes", notes).finish_non_exhaustive()
    }
}
