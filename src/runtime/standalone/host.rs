//! The ways from generated code into the stub.

use core::slice;

use super::process::{Process, Refusal};
use super::{hints, kernel};
use crate::runtime::abi::{Helper, HostFunc, Memory, Slot};
use crate::runtime::imports::FUNCTIONS;
use crate::runtime::manifest::UnknownImport;
use crate::runtime::wasi::{self, Stop};

/// The record of each function of `FUNCTIONS`.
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
/// function. The caller must be generated code, on the process's only thread.
unsafe extern "C" fn call_wasi(record: *const HostFunc, values: *mut Slot) -> bool {
    let process = Process::current();
    let mut descriptors = process.descriptors.borrow_mut();
    // SAFETY: the caller vouches for the record.
    let number = unsafe { (*record).context };
    // SAFETY: the address is null or that of a reserved memory's record. Its bytes are this call's alone,
    // on three grounds. No other call is under way, or the borrow above would have failed. WASI is given no
    // way to run generated code. And no other thread exists, as `Process::install` was promised.
    let memory = unsafe {
        let memory = (process.manifest.wasi_memory as *const Memory).as_ref();
        memory.map(|memory| slice::from_raw_parts_mut(memory.base, memory.len as usize))
    };
    // SAFETY: the compiler has checked the import's type against its row of the table.
    match unsafe { wasi::call(number, values, memory, &mut descriptors, &process.invocation, &process.files) }
    {
        Ok(errno) => {
            // SAFETY: a function that returns has one result.
            unsafe { values.cast::<u32>().write(errno.into()) };
            hints::after_call(process);
            true
        }
        Err(Stop::Exit(status)) => {
            if status as u8 != 0 {
                hints::after_failure(process);
            }
            kernel::exit(status)
        }
        Err(Stop::Trap(reason)) => {
            process.refusal.set(Some(Refusal { function: FUNCTIONS[number].name, reason }));
            false
        }
    }
}

/// # Safety
/// `record` must be the start of an `UnknownImport`.
unsafe extern "C" fn call_unknown(record: *const HostFunc, _values: *mut Slot) -> bool {
    // SAFETY: the caller vouches for the record, which is part of the executable and has a name in UTF-8.
    let function = unsafe { str::from_utf8_unchecked(&(*record.cast::<UnknownImport>()).name) };
    Process::current().refusal.set(Some(Refusal { function, reason: "unknown import" }));
    false
}
