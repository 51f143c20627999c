//! Reading branch hints. A custom section cannot make a module invalid, so what makes no sense is ignored.

use rustc_hash::FxHashMap;
use wasmparser::BranchHintSectionReader;

use crate::ir::FuncId;

#[derive(Default)]
pub struct Hints(FxHashMap<Site, bool>);

/// Where a `br_if` or an `if` is.
#[derive(PartialEq, Eq, Hash)]
struct Site {
    /// The section may name any index, even one that is too large for an id.
    func: u32,
    offset_in_body: u64,
}

impl Hints {
    pub fn decode(section: BranchHintSectionReader) -> Hints {
        let mut hints = FxHashMap::default();
        for function in section.into_iter().map_while(Result::ok) {
            for hint in function.hints.into_iter().map_while(Result::ok) {
                let site = Site { func: function.func, offset_in_body: hint.func_offset.into() };
                hints.insert(site, hint.taken);
            }
        }
        Hints(hints)
    }

    /// Whether the condition of the branch at this place is likely to hold, if a hint says.
    pub fn is_likely(&self, func: FuncId, offset_in_body: u64) -> Option<bool> {
        self.0.get(&Site { func: func.as_u32(), offset_in_body }).copied()
    }
}
