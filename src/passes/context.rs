//! What the driver gives a pass besides the program.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::analysis::{AfterTrap, Fact, InitialState, ModRef};
use crate::ir::{Const, FuncDecl, FuncId, Measurements, Module};
use crate::settings::Settings;

/// Something that a pass proved or did in one function. Other functions go by their names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Remark {
    ConstantParam {
        position: usize,
        value: Const,
    },
    ConstantResult {
        position: usize,
        value: Const,
    },
    Cloned {
        clone: String,
        params: Vec<(usize, Fact)>,
    },
    MadeDirect {
        targets: Vec<String>,
    },
    /// A length or a divisor is compared with these values, which a profile shows to be common.
    TestedFor {
        values: Vec<u64>,
    },
    Inlined {
        callee: String,
    },
    Threaded {
        edges: usize,
    },
    Forwarded {
        loads: usize,
    },
    DeadStores {
        stores: usize,
    },
    /// So many casts and checks for null were proved needless.
    RemovedChecks {
        checks: usize,
    },
    /// So many objects were replaced by their fields.
    Replaced {
        objects: usize,
    },
    /// Slots of its stack frame became values.
    Promoted {
        slots: usize,
    },
    /// The loop at this offset in the module has a copy that handles so many elements at a time.
    Vectorized {
        offset: u32,
        elements: u32,
    },
    /// The loop at this offset in the module walks through memory, but was not vectorized.
    NotVectorized {
        offset: u32,
        obstacle: &'static str,
    },
    /// So many runs of stores became vector stores.
    Packed {
        groups: usize,
    },
    Removed,
}

/// A remark about the function that had the index `origin` in the input, or about a clone of it.
pub struct Noted {
    pub origin: u32,
    pub clone: u32,
    pub name: String,
    pub remark: Remark,
}

/// What the optimized program is to become.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Output {
    MachineCode,
    WebAssembly,
}

/// What a pass that works on one function at a time is given with it.
pub struct Visit<'a> {
    pub context: &'a Context,
    pub module: &'a Module,
    pub measurements: Option<&'a Measurements>,
    pub func: FuncId,
    pub(super) summaries: Option<&'a Summaries<'a>>,
}

impl<'a> Visit<'a> {
    pub fn note(&self, remark: impl FnOnce() -> Remark) {
        self.context.note(self.module, self.func, remark);
    }

    pub fn summaries(&self) -> &'a Summaries<'a> {
        self.summaries.expect("the pass's row asks for summaries")
    }
}

/// What the passes on memory know of the rest of the program.
///
/// A pass on one function leaves what a call of it does as it was. So these stay true until the next pass on the
/// whole program, though they may come to say less than they could.
pub struct Summaries<'a> {
    pub mod_ref: &'a ModRef,
    pub initial: InitialState<'a>,
    pub first_to_run: Option<FuncId>,
    pub after_trap: AfterTrap,
}

pub struct Context {
    pub output: Output,
    pub for_size: bool,
    pub structured: bool,
    /// Whether functions that are alike may become one.
    pub merges: bool,
    pub keeps_types: bool,
    /// Kept only if someone will read them.
    remarks: Option<Mutex<Vec<Noted>>>,
    clones: AtomicU32,
}

impl Context {
    pub fn new(settings: &Settings, output: Output, keep_remarks: bool) -> Context {
        Context {
            output,
            for_size: settings.for_size,
            // In an irreducible graph, a loop could be entered by way of a handler.
            structured: settings.structured || settings.legacy_exceptions,
            merges: settings.for_size && !settings.keeps_positions,
            keeps_types: settings.keeps_types,
            remarks: if keep_remarks { Some(Mutex::default()) } else { None },
            clones: AtomicU32::new(0),
        }
    }

    pub fn note(&self, module: &Module, func: FuncId, remark: impl FnOnce() -> Remark) {
        if let Some(remarks) = &self.remarks {
            let FuncDecl { origin, clone, .. } = module.funcs[func];
            let noted = Noted { origin, clone, name: module.name(func), remark: remark() };
            remarks.lock().expect("no pass has panicked").push(noted);
        }
    }

    /// A number that no other clone has. Clones are made by one thread, so it is the same on every run.
    pub fn next_clone(&self) -> u32 {
        self.clones.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// The remarks by function, and for each function in the order in which they were made.
    pub fn into_remarks(self) -> Vec<Noted> {
        let Some(remarks) = self.remarks else { return vec![] };
        let mut remarks = remarks.into_inner().expect("no pass has panicked");
        remarks.sort_by_key(|noted| (noted.origin, noted.clone));
        remarks
    }
}
