//! What WASI lets a plug-in see.

use std::cell::Cell;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{env, io, mem, ptr};

use anyhow::{Context, Result, ensure};
use rustix::io::Errno;

use crate::api::Grant;
use crate::driver::native::{Directory, check_directory, check_variable};
use crate::runtime::hosted::{Instance, PipeEnd, Stream};

/// The grants of a plug-in that uses WASI preview 1, for [`Host::wasi`](crate::Host::wasi).
///
/// With none it has the clocks and random bytes, its input is empty, and its output is lost.
///
/// ```
/// use wasmelt::{Capture, Host, Module, Wasi};
///
/// let module = Module::new(std::fs::read("examples/hello.wat")?)?;
/// let output = Capture::new(1 << 20);
/// let mut plugin = Host::new().wasi(Wasi::new().stdout(&output)).instantiate(&module, ())?;
/// plugin.call("_start", &[])?;
/// assert!(output.take().starts_with(b"Hello"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Wasi {
    arguments: Vec<OsString>,
    variables: Vec<OsString>,
    directories: Vec<Directory>,
    inherits_streams: bool,
    stdin: Option<Arc<[u8]>>,
    stdout: Option<Capture>,
    stderr: Option<Capture>,
}

impl Wasi {
    /// No grants.
    pub fn new() -> Wasi {
        Wasi::default()
    }

    /// Adds an argument. The first is the program's name.
    pub fn argument(&mut self, argument: impl AsRef<OsStr>) -> &mut Wasi {
        self.arguments.push(OsString::from(&argument));
        self
    }

    /// Grants an environment variable. `NAME=VALUE` sets it, and a bare `NAME` passes on the value that this process
    /// has when a plug-in is made.
    pub fn variable(&mut self, variable: impl AsRef<OsStr>) -> &mut Wasi {
        self.variables.push(OsString::from(&variable));
        self
    }

    /// Grants the directory that is at `host` when a plug-in is made. The module knows it as `guest`.
    pub fn directory(&mut self, host: impl Into<PathBuf>, guest: impl Into<String>) -> &mut Wasi {
        self.grant(Grant::new(host, guest))
    }

    /// Grants a directory that may be read-only, optional, or relative to this process's executable.
    pub fn grant(&mut self, grant: Grant) -> &mut Wasi {
        self.directories.push(grant.0);
        self
    }

    /// Sets whether each standard stream that is not set otherwise is this process's own.
    pub fn inherit_streams(&mut self, inherit: bool) -> &mut Wasi {
        self.inherits_streams = inherit;
        self
    }

    /// Sets what standard input holds. Each plug-in reads it from the start.
    pub fn stdin(&mut self, bytes: impl AsRef<[u8]>) -> &mut Wasi {
        self.stdin = Some(bytes.as_ref().into());
        self
    }

    /// Has standard output go to `capture`.
    pub fn stdout(&mut self, capture: &Capture) -> &mut Wasi {
        self.stdout = Some(capture.clone());
        self
    }

    /// Has standard error go to `capture`.
    pub fn stderr(&mut self, capture: &Capture) -> &mut Wasi {
        self.stderr = Some(capture.clone());
        self
    }
}

/// Collects what plug-ins write to a stream. A clone is another handle to the same bytes.
#[derive(Clone, Debug)]
pub struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    limit: usize,
}

impl Capture {
    /// One that holds at most `limit` bytes. Once it is full a write fails, as on a full disk.
    pub fn new(limit: usize) -> Capture {
        Capture { bytes: Arc::default(), limit }
    }

    /// Removes and returns all that has been written, which makes room for more.
    pub fn take(&self) -> Vec<u8> {
        mem::take(&mut self.bytes())
    }

    fn bytes(&self) -> MutexGuard<'_, Vec<u8>> {
        self.bytes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// # Safety
    /// `capture` must point at one, and `bytes` must be readable.
    unsafe fn write(capture: *const (), bytes: *mut [u8]) -> usize {
        // SAFETY: the caller vouches for both.
        let (capture, bytes) = unsafe { (&*capture.cast::<Capture>(), &*bytes) };
        let mut held = capture.bytes();
        let count = bytes.len().min(capture.limit - held.len());
        if held.try_reserve(count).is_err() {
            return 0;
        }
        held.extend_from_slice(&bytes[..count]);
        count
    }
}

/// What is left of one plug-in's input.
struct Input {
    bytes: Arc<[u8]>,
    position: Cell<usize>,
}

impl Input {
    /// # Safety
    /// `input` must point at one, and nothing else may be using `room`.
    unsafe fn read(input: *const (), room: *mut [u8]) -> usize {
        // SAFETY: the caller vouches for both.
        let (input, room) = unsafe { (&*input.cast::<Input>(), &mut *room) };
        let rest = &input.bytes[input.position.get()..];
        let count = rest.len().min(room.len());
        room[..count].copy_from_slice(&rest[..count]);
        input.position.update(|position| position + count);
        count
    }
}

/// What one instance's WASI points at. All of that is in the heap, so this may move.
pub struct Granted {
    wasi: Arc<Wasi>,
    arguments: Vec<u8>,
    variables: Vec<u8>,
    /// It has no other owner. A `Box` would claim to have no other pointer.
    input: Option<Rc<Input>>,
}

impl Granted {
    pub fn new(wasi: Arc<Wasi>) -> Granted {
        let input = wasi.stdin.clone().map(|bytes| Input { bytes, position: Cell::new(0) }.into());
        Granted { wasi, arguments: vec![], variables: vec![], input }
    }

    /// # Safety
    /// `instance` must be new, and this must be the only call. `self` must outlast the instance.
    pub unsafe fn give_to(&mut self, instance: &Instance) -> Result<()> {
        for argument in &self.wasi.arguments {
            ensure!(!argument.as_bytes().contains(&0), "an argument holds a zero byte");
            self.arguments.extend(argument.as_bytes().iter().chain(&[0]));
        }
        for variable in &self.wasi.variables {
            check_variable(variable)?;
            if variable.as_bytes().contains(&b'=') {
                self.variables.extend(variable.as_bytes().iter().chain(&[0]));
            } else if let Some(value) = env::var_os(variable) {
                self.variables.extend([variable.as_bytes(), b"=", value.as_bytes(), &[0]].concat());
            }
        }
        // SAFETY: the caller vouches that all of these last.
        unsafe { instance.start_wasi(self.streams(), &*self.arguments, &*self.variables) };

        for directory in &self.wasi.directories {
            check_directory(directory)?;
            let mut path = directory.host.clone();
            if directory.beside_executable {
                path =
                    env::current_exe().context("cannot find the executable")?.with_file_name("").join(path);
            }
            let (host, guest) = (path.as_os_str().as_bytes(), directory.guest.as_bytes());
            // SAFETY: likewise.
            match unsafe { instance.grant_directory(host, guest, directory.read_only) } {
                Err(Errno::NOENT | Errno::NOTDIR) if directory.optional => {}
                outcome => outcome
                    .map_err(io::Error::from)
                    .with_context(|| format!("cannot open {}", path.display()))?,
            }
        }
        Ok(())
    }

    fn streams(&self) -> [Stream; 3] {
        let otherwise = |fd| if self.wasi.inherits_streams { Stream::Lent(fd) } else { Stream::Null };
        let output = |capture: &Option<Capture>, fd| match capture {
            Some(capture) => {
                Stream::Piped(PipeEnd { context: ptr::from_ref(capture).cast(), transfer: Capture::write })
            }
            None => otherwise(fd),
        };
        let input = match self.input.as_deref() {
            Some(input) => {
                Stream::Piped(PipeEnd { context: ptr::from_ref(input).cast(), transfer: Input::read })
            }
            None => otherwise(libc::STDIN_FILENO),
        };
        [
            input,
            output(&self.wasi.stdout, libc::STDOUT_FILENO),
            output(&self.wasi.stderr, libc::STDERR_FILENO),
        ]
    }
}
