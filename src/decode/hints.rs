//! Reading branch hints. A custom section cannot make a module invalid, so what makes no sense is ignored.

use rustc_hash::FxHashMap;
use wasmparser::BranchHintSectionReader;

/// For a function's index and an offset in its body, whether the condition there is likely to hold.
pub type Hints = FxHashMap<(u32, u64), bool>;

pub fn decode(section: BranchHintSectionReader) -> Hints {
    let mut hints = Hints::default();
    for function in section.into_iter().map_while(Result::ok) {
        let own = function.hints.into_iter().map_while(Result::ok);
        hints.extend(own.map(|hint| ((function.func, hint.func_offset.into()), hint.taken)));
    }
    hints
}
