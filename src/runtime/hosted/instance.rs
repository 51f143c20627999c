//! An instance's state, from its making to its end.

use core::cell::{Cell, UnsafeCell};
use core::mem::offset_of;
use core::ops::Range;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicBool, AtomicI32, AtomicU32};
use core::{fmt, slice};

use rustix::io::Errno;

use super::call::{Backtrace, Stop};
use super::plan::{Blueprint, EntryPoint, MemoryPlan};
use super::space::{self, STACK_RESERVE, Space};
use super::system::System;
use crate::runtime::abi::{Binding, Control, MAX_MEMORY_LEN, Memory, PAGE_SIZE, Table, ThreadHeader};
use crate::runtime::arch::x64::segment;
use crate::runtime::execution::{Execution, Surroundings};
use crate::runtime::gc;
use crate::runtime::memory::{MemoryError, Placement};
use crate::runtime::object::Shapes;
use crate::runtime::unwind::LoadedImage;
use crate::runtime::wasi::DescriptorTable;

/// The size of the garbage-collected heap, unless the host limits memory.
const DEFAULT_HEAP_LIMIT: u64 = 4 << 30;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most bytes that its memories and the growth of its tables take together. The heap may take as many again.
    pub max_memory: u64,
    pub stack_size: u64,
}

impl Limits {
    pub const NO_MAXIMUM: u64 = u64::MAX;
}

/// Why an instance could not be made.
#[derive(Clone, Copy, Debug)]
pub enum Refusal {
    /// Its memories start with this many bytes.
    OverLimit(u64),
    Space(Errno),
    Memory(MemoryError),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Refusal::OverLimit(bytes) => {
                write!(f, "its memory starts with {bytes} bytes, which is over the limit")
            }
            Refusal::Space(errno) => {
                write!(f, "cannot map its memory and its stack: system error {}", errno.raw_os_error())
            }
            Refusal::Memory(error) => error.fmt(f),
        }
    }
}

impl core::error::Error for Refusal {}

/// It lies in its own [`Space`]. Only [`Instance::interrupt`] may be called while another thread is using it.
pub struct Instance {
    /// For the use of the host's functions.
    pub host: Cell<*mut ()>,
    /// It outlives the instance, and is not truly `'static`.
    pub(super) blueprint: &'static Blueprint,
    pub(super) space: Space,
    records: *mut u8,
    execution: *mut Execution,
    images: [LoadedImage<'static>; 1],
    heap: gc::Config<'static>,
    pub(super) system: System,

    /// How many more bytes its memories and tables may take.
    pub(super) room: Cell<u64>,
    /// Whether the memory at `gs` is ready to grow.
    pub(super) has_notes: Cell<bool>,
    pub(super) stack_size: usize,

    /// The stack of the innermost call, with its reserve.
    pub(super) stack: Cell<(usize, usize)>,
    /// How many stacks it has besides its own.
    pub(super) extra_stacks: Cell<u32>,
    /// Where the innermost call has saved the host's registers.
    pub(super) host_sp: Cell<usize>,
    /// Whether the innermost call is in a function of the host.
    pub(super) is_in_host: AtomicBool,
    /// Why the innermost call is ending, from when that is known until it has returned.
    pub(super) stop: Cell<Option<Stop>>,
    /// That of the last call that stopped.
    pub(super) backtrace: UnsafeCell<Backtrace>,
    /// The timer that delivers its interrupt, or -1.
    pub(super) timer: AtomicI32,
}

impl Instance {
    /// An instance that has no import bound, and has run no code.
    ///
    /// # Safety
    /// [`install`](super::install) must have succeeded, and know the blueprint's code. `blueprint` must stay where
    /// it is until the instance is destroyed. `spare` must come from an instance of the same blueprint.
    pub unsafe fn create(
        blueprint: &Blueprint,
        limits: Limits,
        spare: Option<Space>,
    ) -> Result<NonNull<Instance>, Refusal> {
        // SAFETY: the caller vouches for the lifetime. The instance is whole, and nothing else knows of it.
        unsafe {
            let (instance, is_reused) = Instance::place(&*ptr::from_ref(blueprint), limits, spare)?;
            instance.as_ref().complete_records();
            if let Err(refusal) = instance.as_ref().load_memories(limits, is_reused) {
                Instance::destroy(instance);
                return Err(refusal);
            }
            Ok(instance)
        }
    }

    /// Puts an instance and the template of its records in a space. Also returns whether that is the `spare`.
    fn place(
        blueprint: &'static Blueprint,
        limits: Limits,
        spare: Option<Space>,
    ) -> Result<(NonNull<Instance>, bool), Refusal> {
        let plan = blueprint.plan();
        let template = blueprint.data_origin.wrapping_add(plan.template as usize);
        let (mut initial_bytes, mut at_segment) = (0, None);
        for memory in blueprint.list(plan.memories) {
            // SAFETY: the template has the record, with its sizes.
            let record: &Memory = unsafe { &*template.add(memory.record as usize).cast() };
            initial_bytes += record.size();
            if memory.is_at_segment != 0 {
                at_segment = Some(record);
            }
        }
        let room = limits.max_memory.checked_sub(initial_bytes).ok_or(Refusal::OverLimit(initial_bytes))?;

        // Each is a distance below `gs`, and a multiple of 16.
        let records = Control::records(plan.records_len).unsigned_abs() as usize;
        let instance = records + size_of::<Instance>().next_multiple_of(16);
        let execution = instance + size_of::<Execution>();
        let descriptors = execution + size_of::<DescriptorTable>().next_multiple_of(16);
        let stack_size = STACK_RESERVE + limits.stack_size as usize;
        let (space, is_reused) = match spare {
            Some(space) if space.has_room(descriptors + stack_size) => (space, true),
            _ => (Space::new(descriptors + stack_size, at_segment).map_err(Refusal::Space)?, false),
        };
        let [records, instance, execution, descriptors] =
            [records, instance, execution, descriptors].map(|distance| space.base.wrapping_sub(distance));
        let stack = space.stack(descriptors.addr());

        let heap_limit = match limits.max_memory {
            Limits::NO_MAXIMUM => DEFAULT_HEAP_LIMIT,
            bytes => bytes.min(MAX_MEMORY_LEN),
        };
        let shapes =
            Shapes { shapes: blueprint.list(plan.shapes), offsets: blueprint.list(plan.shape_offsets) };
        let image = LoadedImage {
            map: blueprint.code_map(),
            handlers: blueprint.list(plan.handlers),
            roots: blueprint.list(plan.roots),
            roots_base: records.addr(),
            tags_base: blueprint.data_origin.addr(),
        };
        // SAFETY: each part has its room in the space. Zeros are a new `Execution`, and an empty table.
        unsafe {
            ptr::copy_nonoverlapping(template, records, plan.template_len as usize);
            let control = Control { stack_limit: 0, state: AtomicU32::new(0), instance: instance.cast() };
            space.base.cast::<Control>().sub(1).write(control);
            let instance = NonNull::new_unchecked(instance.cast::<Instance>());
            instance.write(Instance {
                host: Cell::new(ptr::null_mut()),
                blueprint,
                space,
                records,
                execution: execution.cast(),
                images: [image],
                heap: gc::Config { shapes, limit: heap_limit as usize, stress: plan.gc_stress != 0 },
                system: System::new(&*descriptors.cast()),
                room: Cell::new(room),
                has_notes: Cell::new(false),
                stack_size,
                stack: Cell::new((0, 0)),
                extra_stacks: Cell::new(0),
                host_sp: Cell::new(0),
                is_in_host: AtomicBool::new(false),
                stop: Cell::new(None),
                backtrace: UnsafeCell::new(Backtrace::EMPTY),
                timer: AtomicI32::new(-1),
            });
            instance.as_ref().use_stack(stack);
            Ok((instance, is_reused))
        }
    }

    /// Sets the pointers that the template cannot have.
    fn complete_records(&self) {
        let (blueprint, plan) = (self.blueprint, self.blueprint.plan());
        // SAFETY: the plan gives the places of these records, which no code is using yet.
        unsafe {
            self.record::<*mut u8>(offset_of!(ThreadHeader, this) as u32).write(self.records);
            self.record::<*mut Execution>(offset_of!(ThreadHeader, execution) as u32).write(self.execution);
            for &table in blueprint.list(plan.tables) {
                let table = self.record::<Table>(table);
                (*table).base = table.add(1).cast();
            }
            for &word in blueprint.list(plan.own_pointers) {
                *self.record::<usize>(word) += self.records.addr();
            }
        }
    }

    fn load_memories(&self, limits: Limits, is_space_reused: bool) -> Result<(), Refusal> {
        for plan in self.memory_plans() {
            // SAFETY: the plan gives the place of the record, which no code is using yet.
            let memory = unsafe { &mut *self.record::<Memory>(plan.record) };
            if plan.is_at_segment != 0 {
                memory.base = self.space.base;
            } else {
                // A 64-bit memory then reserves less.
                memory.max_len = memory.max_len.min(limits.max_memory / PAGE_SIZE * PAGE_SIZE);
                memory.reserve(Placement::Anywhere).map_err(Refusal::Memory)?;
            }
            let is_reused = is_space_reused && plan.is_at_segment != 0;
            // SAFETY: the memory is reserved, and as good as new.
            unsafe { space::fill(memory, plan, self.blueprint, is_reused) }.map_err(Refusal::Space)?;
        }
        Ok(())
    }

    /// Gives back all that the instance has.
    ///
    /// # Safety
    /// No call may be under way, and nothing may use the instance again.
    pub unsafe fn destroy(instance: NonNull<Instance>) {
        // SAFETY: the caller vouches for it.
        drop(unsafe { Instance::dismantle(instance) });
    }

    /// As [`Instance::destroy`], but returns its space, cleared, if that can serve another. Mapping one is most of what
    /// an instance costs.
    ///
    /// # Safety
    /// As for `destroy`.
    pub unsafe fn retire(instance: NonNull<Instance>) -> Option<Space> {
        // SAFETY: the caller vouches that it is free, and a memory cannot grow without its notes.
        unsafe {
            let may_have_grown = instance.as_ref().has_notes.get();
            let space = Instance::dismantle(instance);
            if !may_have_grown && space.clear().is_ok() { Some(space) } else { None }
        }
    }

    /// Gives back all but the space.
    ///
    /// # Safety
    /// As for [`Instance::destroy`].
    unsafe fn dismantle(instance: NonNull<Instance>) -> Space {
        // SAFETY: the caller vouches that the records are free.
        unsafe {
            let this = instance.as_ref();
            for plan in this.memory_plans() {
                if plan.is_at_segment == 0 {
                    (*this.record::<Memory>(plan.record)).release();
                }
            }
            for &table in this.blueprint.list(this.blueprint.plan().tables) {
                (*this.record::<Table>(table)).release();
            }
            this.system.close();
            this.execution.drop_in_place();
            instance.read().space
        }
    }

    /// The instance whose code has called the present function, or has been stopped by the present signal.
    ///
    /// # Safety
    /// There must be one, and no other may have run on this thread since. It must outlive `'a`.
    #[inline]
    pub unsafe fn current<'a>() -> &'a Instance {
        // SAFETY: `gs` is an instance's while its code runs.
        unsafe { &*segment::instance().cast() }
    }

    /// Says what the import at this position calls.
    ///
    /// # Safety
    /// There must be such an import, `binding` must suit its type, and no call may be under way.
    pub unsafe fn bind(&self, import: usize, binding: Binding) {
        // SAFETY: each import has a record there.
        unsafe { self.record::<Binding>(self.blueprint.plan().bindings).add(import).write(binding) };
    }

    /// What must be called, in order, before anything else is. Each takes and returns nothing.
    pub fn initializers(&self) -> &[EntryPoint] {
        self.blueprint.list(self.blueprint.plan().initializers)
    }

    /// The record at this offset.
    pub fn record<T>(&self, offset: u32) -> *mut T {
        self.records.wrapping_add(offset as usize).cast()
    }

    /// The present contents of a memory.
    ///
    /// # Safety
    /// `record` must be the offset of a memory's record.
    #[inline]
    pub unsafe fn memory(&self, record: u32) -> *mut [u8] {
        // SAFETY: the caller vouches for the offset.
        let memory: &Memory = unsafe { &*self.record(record) };
        ptr::slice_from_raw_parts_mut(memory.base, memory.size() as usize)
    }

    fn memory_plans(&self) -> slice::Iter<'_, MemoryPlan> {
        self.blueprint.list(self.blueprint.plan().memories).iter()
    }

    /// Whether an access to one of its memories can touch `address`.
    pub(super) fn covers(&self, address: usize) -> bool {
        // SAFETY: the plan gives the place of each record.
        self.memory_plans().any(|plan| unsafe { (*self.record::<Memory>(plan.record)).covers(address) })
    }

    #[inline]
    pub(super) fn control(&self) -> *mut Control {
        self.space.base.cast::<Control>().wrapping_sub(1)
    }

    /// Tells generated code, the unwinder and the collector which stack calls run on from now on.
    pub(super) fn use_stack(&self, stack: Range<usize>) {
        self.stack.set((stack.start, stack.end));
        // SAFETY: both records are this instance's, and neither its code nor a helper is running.
        unsafe {
            (*self.control()).stack_limit = stack.start + STACK_RESERVE;
            let surroundings = Surroundings { images: &self.images, stack, heap: self.heap, supertypes: &[] };
            (*self.execution).prepare(surroundings);
        }
    }
}
