//! WASI for one instance: what its host grants it, and the way from its code to each function.

use core::cell::Cell;

use rustix::fd::{BorrowedFd, RawFd};
use rustix::fs::{self, CWD, Mode, OFlags};
use rustix::io::Result;

use super::call::Stop;
use super::instance::Instance;
use super::plan::NOT_WASI;
use crate::runtime::abi::{Binding, HostFunc, Memory, Slot};
use crate::runtime::wasi::{
    self, CString, Denials, Descriptor, DescriptorTable, Descriptors, Files, Invocation, OpenStream, Pipe,
    PipeEnd, Reach, Scope,
};

/// What stands behind one of the three standard streams.
#[derive(Clone, Copy)]
pub enum Stream {
    /// There is nothing to read, and what is written is lost.
    Null,
    /// A descriptor of the host's, which the instance never closes.
    Lent(RawFd),
    Piped(PipeEnd),
}

impl Stream {
    /// # Safety
    /// What it stands for must outlast the result.
    unsafe fn open(self, which: wasi::Stream) -> Descriptor {
        // SAFETY: the caller vouches for it.
        unsafe {
            match self {
                Stream::Null => Descriptor::Pipe(Pipe::new(which, None)),
                Stream::Lent(fd) => Descriptor::Stream(OpenStream::new(which, BorrowedFd::borrow_raw(fd))),
                Stream::Piped(end) => Descriptor::Pipe(Pipe::new(which, Some(end))),
            }
        }
    }
}

pub struct System {
    /// It is in the instance's space.
    descriptors: &'static DescriptorTable,
    /// Whether the streams have been put in it. That waits for its first use, which costs a fault for each page.
    is_open: Cell<bool>,
    streams: Cell<[Stream; 3]>,
    invocation: Cell<Invocation>,
    files: Files,
}

impl System {
    pub fn new(descriptors: &'static DescriptorTable) -> System {
        System {
            descriptors,
            is_open: Cell::new(false),
            streams: Cell::new([Stream::Null; _]),
            invocation: Cell::new(Invocation { arguments: &[], variables: &[] }),
            files: Files { embedded: None, machine: None, denials: Denials::new(false) },
        }
    }

    /// # Safety
    /// No function of WASI may be running for this instance.
    unsafe fn descriptors(&self) -> Descriptors<'_> {
        // SAFETY: then there is no other view.
        let mut descriptors = unsafe { Descriptors::new(self.descriptors) };
        if !self.is_open.replace(true) {
            for (which, stream) in wasi::Stream::ALL.into_iter().zip(self.streams.get()) {
                // SAFETY: `start_wasi` was promised that what the stream stands for outlasts the instance.
                let descriptor = unsafe { stream.open(which) };
                descriptors.insert(descriptor).expect("the table is empty");
            }
        }
        descriptors
    }

    /// Closes every descriptor.
    ///
    /// # Safety
    /// As for [`System::descriptors`].
    pub unsafe fn close(&self) {
        if self.is_open.get() {
            // SAFETY: the caller vouches for it.
            unsafe { self.descriptors() }.close_all();
        }
    }
}

impl Instance {
    /// Binds the import at this position to WASI's function of its name and type. Returns whether there is one.
    ///
    /// # Safety
    /// No call may be under way.
    pub unsafe fn bind_to_wasi(&self, import: usize) -> bool {
        let number = self.blueprint.list(self.blueprint.plan().imports)[import];
        if number == NOT_WASI {
            return false;
        }
        let func = HostFunc { call: call_wasi, context: number as usize };
        // SAFETY: the compiler has checked the import's type against that function's.
        unsafe { self.bind(import, Binding { func, extra: 0 }) };
        true
    }

    /// Gives it its streams, and two lists of strings that each end in a NUL. This comes before any other grant.
    ///
    /// # Safety
    /// No call may be under way. The lists, and what the streams stand for, must outlast the instance.
    pub unsafe fn start_wasi(&self, streams: [Stream; 3], arguments: *const [u8], variables: *const [u8]) {
        self.system.streams.set(streams);
        // SAFETY: the caller vouches for both lists.
        self.system.invocation.set(unsafe { Invocation { arguments: &*arguments, variables: &*variables } });
    }

    /// Grants the directory at `host`, which the module knows as `guest`.
    ///
    /// # Safety
    /// No call may be under way, and `guest` must outlast the instance.
    pub unsafe fn grant_directory(&self, host: &[u8], guest: *const [u8], read_only: bool) -> Result<()> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let fd = fs::openat(CWD, CString::new(host)?.as_c_str(), flags, Mode::empty())?;
        let scope = Scope { reach: Reach::Beneath, read_only };
        // SAFETY: the caller vouches for both.
        unsafe { self.system.descriptors().grant_directory(fd, &*guest, scope, None) }
    }
}

/// # Safety
/// Only an instance's code may call it, through a record that `bind_to_wasi` made.
unsafe extern "C" fn call_wasi(record: *const HostFunc, values: *mut Slot) -> bool {
    // SAFETY: the values suit the function, and the plan gives the place of the memory's record. WASI runs no
    // generated code, so there is no other view of the descriptors.
    unsafe {
        let (instance, function) = (Instance::current(), (*record).context);
        let memory = match instance.blueprint.plan().wasi_memory {
            0 => None,
            record => Some(&*instance.record::<Memory>(record)),
        };
        let system = &instance.system;
        let invocation = system.invocation.get();
        let stop =
            match wasi::call(function, values, memory, system.descriptors(), &invocation, &system.files) {
                Ok(()) => return true,
                Err(wasi::Stop::Exit(code)) => Stop::Exit(code),
                Err(wasi::Stop::Trap(reason)) => Stop::BadPointer { function, reason },
            };
        instance.stop.set(Some(stop));
        false
    }
}
