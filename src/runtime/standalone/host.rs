//! The ways from generated code into the stub.

use rustix::io::Errno;

use super::process::Process;
use super::thread::{Refusal, Thread};
use super::{ending, hints, spawn};
use crate::runtime::abi::{Helper, HostFunc, Memory, Slot};
use crate::runtime::lock::HAS_THREADS;
use crate::runtime::manifest::UnknownImport;
use crate::runtime::wasi::{self, Descriptors, Stop};
#[cfg(not(feature = "components"))]
use crate::runtime::{imports::FUNCTIONS, wasi::call};
#[cfg(feature = "components")]
use crate::runtime::{preview2::FUNCTIONS, wasi::preview2::call};

/// The record of each function of `FUNCTIONS`. A stub has one version of WASI, and this is its table.
#[used]
#[unsafe(no_mangle)]
static IMPORTS: [HostFunc; FUNCTIONS.len()] = {
    let mut records = [const { HostFunc { call: call_wasi, context: 0 } }; _];
    let mut number = 0;
    while number < records.len() {
        records[number].context = number;
        number += 1;
    }
    records
};

/// The name of each. The rest of the table is for the compiler, and so stays out of executables.
static NAMES: [&str; FUNCTIONS.len()] = {
    let mut names = [""; _];
    let mut number = 0;
    while number < names.len() {
        names[number] = FUNCTIONS[number].name;
        number += 1;
    }
    names
};

/// The record of `thread-spawn`, if this stub has threads.
#[used]
#[unsafe(no_mangle)]
static THREAD_SPAWN: [HostFunc; HAS_THREADS as usize] =
    [const { HostFunc { call: call_spawn, context: 0 } }; _];

/// What each `UnknownImport` starts with.
#[used]
#[unsafe(no_mangle)]
static UNKNOWN_IMPORT: HostFunc = HostFunc { call: call_unknown, context: 0 };

/// The code of each helper of `Helper::ALL`.
#[used]
#[unsafe(no_mangle)]
static mut HELPERS: [*const u8; Helper::ALL.len()] = {
    let mut addresses = [core::ptr::null(); _];
    let mut number = 0;
    while number < addresses.len() {
        addresses[number] = Helper::ALL[number].address();
        number += 1;
    }
    addresses
};

/// # Safety
/// `record` must be one of `IMPORTS`, and `values` must have a slot for each parameter and result of its
/// function. The caller must be generated code.
unsafe extern "C" fn call_wasi(record: *const HostFunc, values: *mut Slot) -> bool {
    let process = Process::current();
    // SAFETY: the caller vouches for the record.
    let number = unsafe { (*record).context };
    // SAFETY: the address is null or that of a reserved memory's record. The compiler has checked the import's
    // type against its row of the table. WASI is given no way to run generated code, so this thread has no other
    // view of the descriptors.
    let outcome = unsafe {
        let memory = (process.manifest.wasi_memory as *const Memory).as_ref();
        let descriptors = Descriptors::new(process.descriptors);
        call(number, values, memory, descriptors, &process.invocation, &process.files)
    };
    match outcome {
        Ok(()) => {
            hints::after_call(process);
            true
        }
        Err(Stop::Exit(status)) => {
            ending::claim();
            if status as u8 != 0 {
                hints::after_failure(process);
            }
            ending::exit(status)
        }
        Err(Stop::Trap(reason)) => {
            Thread::current().refusal.set(Some(Refusal { function: NAMES[number], reason }));
            false
        }
    }
}

/// # Safety
/// `values` must have a slot, which holds the argument and takes the result.
unsafe extern "C" fn call_spawn(_record: *const HostFunc, values: *mut Slot) -> bool {
    // SAFETY: the caller vouches for the slot.
    let value = unsafe { &mut *values.cast::<u32>() };
    *value = match spawn::spawn(*value) {
        Some(id) => id,
        None => u32::from(wasi::error_number(Errno::AGAIN)).wrapping_neg(),
    };
    true
}

/// # Safety
/// `record` must be the start of an `UnknownImport`.
unsafe extern "C" fn call_unknown(record: *const HostFunc, _values: *mut Slot) -> bool {
    // SAFETY: the caller vouches for the record, which is part of the executable and has its texts in UTF-8.
    let refusal = unsafe {
        let UnknownImport { name, reason, .. } = &*record.cast();
        Refusal { function: str::from_utf8_unchecked(name), reason: str::from_utf8_unchecked(reason) }
    };
    Thread::current().refusal.set(Some(refusal));
    false
}
