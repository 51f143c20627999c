//! What the functions of an object file do. `load/object/header.h` states their contracts, which are also the
//! safety conditions of the functions here.
//!
//! The compiler finds these functions and `HELPERS` by name, and defines `OBJECT` and `LOADER`. In the file that it writes all are
//! local, so each object has a runtime of its own. `main.rs` is no module here, but the root of the crate.

mod grants;
mod process;

use core::cell::{Cell, UnsafeCell};
use core::ffi::{c_char, c_int};
use core::fmt::{self, Write};
use core::ptr::{self, NonNull};

use self::grants::{Strings, Wasi};
use super::{EntryPoint, Instance, Limits, NOT_WASI, ObjectPlan, Stop, helper_address, status};
use crate::runtime::abi::{Binding, Helper, HostFunc, Slot, Trap};

unsafe extern "C" {
    static OBJECT: ObjectPlan;
}

fn plan() -> &'static ObjectPlan {
    // SAFETY: the compiler defines it, and nothing writes it.
    unsafe { &OBJECT }
}

/// The code of each helper of `Helper::ALL`.
#[unsafe(no_mangle)]
static mut HELPERS: [*const u8; Helper::ALL.len()] = {
    let mut addresses = [ptr::null(); _];
    let mut number = 0;
    while number < addresses.len() {
        addresses[number] = helper_address(Helper::ALL[number]);
        number += 1;
    }
    addresses
};

/// The start of the header's `PREFIX_imports`. The pointers to functions follow.
#[repr(C)]
struct Imports {
    context: *mut (),
    wasi: *const Wasi,
}

/// What an instance's `host` points at.
struct Host {
    context: *mut (),
    strings: Strings,
    last_stop: Cell<Option<Stop>>,
    message: UnsafeCell<Message>,
}

fn host(instance: &Instance) -> &Host {
    // SAFETY: `wasmelt_new` has set it, and it is freed only after the instance.
    unsafe { &*instance.host.get().cast() }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wasmelt_new(imports: *const Imports) -> *const Instance {
    if !process::prepare() {
        return ptr::null();
    }
    let limits = Limits { max_memory: plan().max_memory, stack_size: plan().stack_size };
    // SAFETY: the process is prepared, the blueprint is static, and the caller vouches for the imports.
    unsafe {
        let Ok(instance) = Instance::create(&plan().blueprint, limits, None) else { return ptr::null() };
        if start(instance.as_ref(), imports).is_none() {
            wasmelt_free(Some(instance));
            return ptr::null();
        }
        instance.as_ptr()
    }
}

/// Gives a new instance all that it imports, and runs its initializers.
unsafe fn start(instance: &Instance, imports: *const Imports) -> Option<()> {
    // SAFETY: the instance is new, and the caller vouches for the imports.
    unsafe {
        let host = NonNull::new(libc::malloc(size_of::<Host>()).cast::<Host>())?;
        host.write(Host {
            context: imports.as_ref().map_or(ptr::null_mut(), |imports| imports.context),
            strings: Strings::EMPTY,
            last_stop: Cell::new(None),
            message: UnsafeCell::new(Message { bytes: [0; _], len: 0 }),
        });
        instance.host.set(host.as_ptr().cast());

        let numbers = instance.blueprint.list(instance.blueprint.plan().imports);
        for position in 0..numbers.len() {
            if instance.bind_to_wasi(position) {
                continue;
            }
            let mut function = 0;
            if !imports.is_null() {
                let field = (*plan().imports.add(position)).position as usize;
                function = *imports.add(1).cast::<usize>().add(field);
            }
            if function == 0 && plan().allows_null_imports == 0 {
                return None;
            }
            let func = HostFunc { call: call_import, context: position };
            instance.bind(position, Binding { func, extra: function });
        }
        if numbers.iter().any(|&number| number != NOT_WASI) {
            let wasi = imports.as_ref().and_then(|imports| imports.wasi.as_ref());
            grants::grant(instance, wasi.unwrap_or(&Wasi::NOTHING), &mut (*host.as_ptr()).strings)?;
        }
        for &initializer in instance.initializers() {
            instance.call(initializer, ptr::dangling_mut()).ok()?;
        }
    }
    Some(())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wasmelt_free(instance: Option<NonNull<Instance>>) {
    let Some(instance) = instance else { return };
    // SAFETY: the caller vouches that the instance is free. Its host is null, or came from `malloc`.
    unsafe {
        let host = instance.as_ref().host.get().cast::<Host>();
        Instance::destroy(instance);
        if !host.is_null() {
            host.drop_in_place();
            libc::free(host.cast());
        }
    }
}

/// The generated function of each export calls this.
#[unsafe(no_mangle)]
unsafe extern "C" fn wasmelt_call(instance: &Instance, values: *mut Slot, entry: u32, code: u32) -> c_int {
    // SAFETY: the compiler made the values for this entry point.
    let Err(stop) = (unsafe { instance.call(EntryPoint { entry, code }, values) }) else { return status::OK };
    let status = match stop {
        Stop::Trap(trap) => status::FIRST_TRAP + trap as c_int,
        Stop::BadPointer { .. } => status::FIRST_TRAP + Trap::MemoryOutOfBounds as c_int,
        Stop::Exit(_) => status::EXITED,
        Stop::Interrupted => status::INTERRUPTED,
        // Another thread may have the instance, so nothing is noted.
        Stop::Busy => return status::BUSY,
    };
    host(instance).last_stop.set(Some(stop));
    status
}

/// # Safety
/// Only an instance's code may call it, through a record that `start` made.
unsafe extern "C" fn call_import(record: *const HostFunc, values: *mut Slot) -> bool {
    // SAFETY: the record starts a `Binding`, and the compiler made the adapter for this import's type.
    unsafe {
        let (instance, Binding { func, extra: function }) = (Instance::current(), &*record.cast());
        let Some(adapter) = (*plan().imports.add(func.context)).adapter else { return false };
        let handle = ptr::from_ref(instance).cast();
        *function != 0 && instance.in_host(|| adapter(host(instance).context, handle, values, *function) == 0)
    }
}

/// The generated accessor of each memory jumps here. `record` is zero if there is no such memory.
#[unsafe(no_mangle)]
unsafe extern "C" fn wasmelt_memory(instance: &Instance, size: Option<&mut usize>, record: u32) -> *mut u8 {
    let mut bytes = ptr::slice_from_raw_parts_mut(ptr::null_mut(), 0);
    if record != 0 {
        // SAFETY: the compiler has put a memory's record there.
        bytes = unsafe { instance.memory(record) };
    }
    if let Some(size) = size {
        *size = bytes.len();
    }
    bytes.cast()
}

/// The generated accessor of each global jumps here.
#[unsafe(no_mangle)]
unsafe extern "C" fn wasmelt_global(instance: &Instance, value: *mut u8, record: u32, bytes: u32) {
    // SAFETY: the compiler has put a global of that size there, and the caller vouches for the room.
    unsafe { ptr::copy_nonoverlapping(instance.record(record), value, bytes as usize) };
}

#[unsafe(no_mangle)]
extern "C" fn wasmelt_interrupt(instance: &Instance) {
    instance.interrupt();
}

#[unsafe(no_mangle)]
extern "C" fn wasmelt_exit_code(instance: &Instance) -> u32 {
    if let Some(Stop::Exit(code)) = host(instance).last_stop.get() { code } else { 0 }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wasmelt_error(instance: Option<&Instance>) -> *const c_char {
    let Some(instance) = instance else { return c"there is no instance".as_ptr() };
    let host = host(instance);
    // SAFETY: the caller vouches that no other thread has the instance.
    let message = unsafe { &mut *host.message.get() };
    message.len = 0;
    if let Some(stop) = host.last_stop.get() {
        // Writing fails only once the buffer is full.
        let _ = write!(message, "{stop}");
        for (depth, line) in instance.backtrace().enumerate() {
            if write!(message, "\n    {depth}: {line}").is_err() {
                break;
            }
        }
    }
    message.bytes[message.len] = 0;
    message.bytes.as_ptr().cast()
}

/// A string for C. It takes no text that would leave no room for its NUL.
struct Message {
    bytes: [u8; 2048],
    len: usize,
}

impl Write for Message {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let end = self.len + text.len();
        if end >= self.bytes.len() {
            return Err(fmt::Error);
        }
        self.bytes[self.len..end].copy_from_slice(text.as_bytes());
        self.len = end;
        Ok(())
    }
}
