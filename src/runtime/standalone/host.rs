//! The ways from generated code into the stub.

use core::slice;

use super::super::abi::{Helper, HostFunc, Memory, Slot};
use super::super::imports::FUNCTIONS;
use super::super::wasi::{self, Stop};
use super::kernel;
use super::process::Process;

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
/// `record` is one of `IMPORTS`, and `values` has a slot for each parameter and result of its function.
unsafe extern "C" fn call_wasi(record: *const HostFunc, values: *mut Slot) -> bool {
    let process = Process::current();
    // SAFETY: the module is suspended and calls do not nest, so nothing else uses the memory or the
    // descriptors. The compiler has checked the import's type against its row of the table.
    unsafe {
        let number = (*record).context;
        let memory = (process.manifest.wasi_memory as *const Memory).as_ref();
        let memory = memory.map(|memory| slice::from_raw_parts_mut(memory.base, memory.len as usize));
        match wasi::call(number, values, memory, &mut *process.descriptors, &process.invocation) {
            Ok(errno) => values.cast::<u32>().write(errno.into()),
            Err(Stop::Exit(status)) => kernel::exit(status),
            Err(Stop::Trap(reason)) => {
                process.refusal.set(Some((FUNCTIONS[number].name, reason)));
                return false;
            }
        }
    }
    true
}
