//! An instance: a loaded image, with names and types for what it exports.

use std::cell::Cell;
use std::ptr;

use rustc_hash::FxHashMap;

use super::extern_types::{ExternType, Interface, Origin};
use super::loader::Loaded;
use super::{Extern, InstanceId, Source, Value};
use crate::codegen::Call;
use crate::runtime::abi::{Memory, PAGE_SIZE, Table};

pub struct Instance {
    id: InstanceId,
    pub loaded: Loaded,
    /// What it both defines and exports.
    pub items: Vec<Item>,
    pub exports: FxHashMap<String, Extern>,
    /// Whether a pointer into it may be held elsewhere, so that it must live as long as its store.
    pinned: Cell<bool>,
}

pub struct Item {
    /// The type as declared.
    pub ty: ExternType,
    /// Its `FuncRef`, `Table`, `Memory` or `Slot`.
    pub record: *const u8,
    pub call: Option<Call>,
}

impl Instance {
    pub fn new(id: InstanceId, loaded: Loaded, interface: Interface, imports: &[Extern]) -> Instance {
        let mut items = vec![];
        let exports = interface.exports.into_iter().map(|(name, origin)| match origin {
            Origin::Import(index) => (name, imports[index as usize]),
            Origin::Defined(ty) => {
                let (record, call) = loaded.exports[&name];
                items.push(Item { ty, record, call });
                (name, Extern(Source::Instance(id, items.len() - 1)))
            }
        });
        let exports = exports.collect();
        Instance { id, loaded, items, exports, pinned: Cell::new(interface.leaks_functions) }
    }

    /// The present contents of the memory that it both defines and exports as `name`.
    pub fn memory(&self, name: &str) -> Option<*mut [u8]> {
        let Extern(Source::Instance(owner, index)) = *self.exports.get(name)? else { return None };
        let item = self.items.get(index).filter(|_| owner == self.id)?;
        matches!(item.ty, ExternType::Memory { .. }).then(|| {
            // SAFETY: the record is in this instance, and is of the kind that the type says.
            let Memory { base, len, .. } = unsafe { &*item.record.cast() };
            ptr::slice_from_raw_parts_mut(*base, *len as usize)
        })
    }

    pub fn pin(&self) {
        self.pinned.set(true);
    }

    pub fn is_pinned(&self) -> bool {
        self.pinned.get()
    }

    /// Gives the host a value from this instance. A function in it is this instance's or a pinned one's.
    pub fn hand_out(&self, value: Value) -> Value {
        if let Value::FuncRef(Some(_)) = value {
            self.pin();
        }
        value
    }

    /// The type and record of an item for an importer, to whom its present size is its minimum.
    pub fn offer(&self, index: usize) -> (ExternType, *const u8) {
        let (mut ty, record) = (self.items[index].ty.clone(), self.items[index].record);
        // SAFETY: the record is in this instance, and is of the kind that the type says.
        unsafe {
            match &mut ty {
                ExternType::Table(_, limits) => limits.min = (*record.cast::<Table>()).len,
                ExternType::Memory { limits, .. } => limits.min = (*record.cast::<Memory>()).len / PAGE_SIZE,
                ExternType::Func(_) | ExternType::Global { .. } | ExternType::Tag(_) => {}
            }
        }
        (ty, record)
    }
}
