//! An instance: a loaded image, with names and types for what it exports.

use std::cell::Cell;
use std::ptr;

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;

use super::extern_types::{ExternType, Interface, Origin};
use super::loader::{Loaded, LoadedExport};
use super::{Extern, InstanceId, Source, Value};
use crate::codegen::Call;
use crate::runtime::abi::{Memory, PAGE_SIZE, Table};

pub struct Instance {
    id: InstanceId,
    pub loaded: Loaded,
    pub items: PrimaryMap<ItemId, Item>,
    pub exports: FxHashMap<String, Extern>,
    /// Whether a pointer into it may be held elsewhere, so that it must live as long as its store.
    pinned: Cell<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ItemId(u32);
entity_impl!(ItemId, "item");

/// Something that an instance both defines and exports.
pub struct Item {
    /// The type as declared.
    pub ty: ExternType,
    /// Its `FuncRef`, `Table`, `Memory`, `Slot` or tag.
    pub record: *const u8,
    pub call: Option<Call>,
}

impl Instance {
    pub fn new(id: InstanceId, loaded: Loaded, interface: Interface, imports: &[Extern]) -> Instance {
        let mut items = PrimaryMap::new();
        let mut exports = FxHashMap::default();
        for (name, origin) in interface.exports {
            let export = match origin {
                Origin::Import(index) => imports[index as usize],
                Origin::Defined(ty) => {
                    let LoadedExport { record, call } = loaded.exports[&name];
                    Extern(Source::Instance(id, items.push(Item { ty, record, call })))
                }
            };
            exports.insert(name, export);
        }
        Instance { id, loaded, items, exports, pinned: Cell::new(interface.imports_carry_pointers) }
    }

    /// The present contents of the memory that it both defines and exports as `name`.
    pub fn memory(&self, name: &str) -> Option<*mut [u8]> {
        let Extern(Source::Instance(owner, item)) = *self.exports.get(name)? else { return None };
        if owner != self.id {
            return None;
        }
        let Item { ty: ExternType::Memory { .. }, record, .. } = self.items[item] else { return None };
        // SAFETY: the record is in this instance, and is of the kind that the type says.
        let memory: &Memory = unsafe { &*record.cast() };
        Some(ptr::slice_from_raw_parts_mut(memory.base, memory.size() as usize))
    }

    pub fn pin(&self) {
        self.pinned.set(true);
    }

    pub fn is_pinned(&self) -> bool {
        self.pinned.get()
    }

    /// Notes that `value` passes between the host and this instance, in either direction.
    ///
    /// A function that comes out may be this instance's. One that goes in may be called with this instance's.
    pub fn note_exchange(&self, value: Value) {
        if let Value::FuncRef(Some(_)) = value {
            self.pin();
        }
    }

    /// The type of an item for an importer, to whom its present size is its minimum.
    pub fn present_type(&self, item: ItemId) -> ExternType {
        let Item { ty, record, .. } = &self.items[item];
        let mut ty = ty.clone();
        // SAFETY: the record is in this instance, and is of the kind that the type says.
        unsafe {
            match &mut ty {
                ExternType::Table(_, limits) => limits.min = (*record.cast::<Table>()).len,
                ExternType::Memory { limits, .. } => {
                    limits.min = (*record.cast::<Memory>()).size() / PAGE_SIZE
                }
                ExternType::Func { .. } | ExternType::Global { .. } | ExternType::Tag { .. } => {}
            }
        }
        ty
    }
}
