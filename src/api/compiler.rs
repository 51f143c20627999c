//! From a WASI module to an executable or an object file.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};

use super::{Error, Grant, Profile, binary};
use crate::driver::hosted;
use crate::driver::native::{self, Embed, Options};
use crate::load::object;
use crate::settings::{OptLevel, Settings};
use crate::support::output::{self, Kind};

/// Compiles WASI modules and components to static x86-64 Linux executables, as `wasmelt compile` does.
///
/// A module may import only the functions of `wasi_snapshot_preview1`, and a component those of `wasi:cli/command`
/// 0.2. It reaches its arguments, its standard streams, the clocks, and whatever is granted to it.
///
/// ```
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("double");
/// let module = r#"(func (export "double") (param i32) (result i32) (i32.shl (local.get 0) (i32.const 1)))"#;
/// wasmelt::Compiler::new().invoke("double").compile(module)?.write(&path)?;
///
/// let output = std::process::Command::new(&path).arg("21").output()?;
/// assert_eq!(output.stdout, b"42\n");
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Compiler {
    pub(crate) options: Options,
    pub(crate) settings: Settings,
}

impl Compiler {
    /// A compiler that optimizes fully and grants nothing.
    pub fn new() -> Compiler {
        Compiler::default()
    }

    /// Sets how hard to optimize.
    pub fn level(&mut self, level: OptLevel) -> &mut Compiler {
        self.settings.level = level;
        self
    }

    /// Grants the directory that is at `host` when the program starts. The module knows it as `guest`.
    pub fn directory(&mut self, host: impl Into<PathBuf>, guest: impl Into<String>) -> &mut Compiler {
        self.grant(Grant::new(host, guest))
    }

    /// Grants a directory that may be read-only, optional, or relative to the executable.
    pub fn grant(&mut self, grant: Grant) -> &mut Compiler {
        self.options.grants.directories.push(grant.0);
        self
    }

    /// Sets whether the program sees every file and variable and may use the network, as a native one does. By
    /// default it has only what it is granted.
    pub fn no_sandbox(&mut self, no_sandbox: bool) -> &mut Compiler {
        self.options.grants.unconfined = no_sandbox;
        self
    }

    /// Sets whether a component may use the network: TCP, UDP and the lookup of names. By default it may not.
    /// WASI preview 1 has no way to.
    pub fn network(&mut self, network: bool) -> &mut Compiler {
        self.options.grants.network = network;
        self
    }

    /// Packs the file or folder at `host` into the executable, where the module can read it as `guest`. It is
    /// read by [`compile`](Compiler::compile), which follows symbolic links.
    pub fn embed(&mut self, host: impl Into<PathBuf>, guest: impl Into<PathBuf>) -> &mut Compiler {
        self.options.embeds.push(Embed { host: host.into(), guest: guest.into() });
        self
    }

    /// Adds an argument that comes before those which the program is started with.
    pub fn argument(&mut self, argument: impl AsRef<OsStr>) -> &mut Compiler {
        self.options.arguments.push(OsString::from(&argument));
        self
    }

    /// Sets whether a module may import functions that WASI lacks. A call of one is then a trap.
    pub fn trap_unknown_imports(&mut self, trap: bool) -> &mut Compiler {
        self.options.trap_unknown_imports = trap;
        self
    }

    /// Grants an environment variable. `NAME=VALUE` sets it, and a bare `NAME` passes on the value that the
    /// program starts with.
    pub fn variable(&mut self, variable: impl AsRef<OsStr>) -> &mut Compiler {
        self.options.grants.variables.push(OsString::from(&variable));
        self
    }

    /// Sets whether the program ignores `WASMELT_DIRS` and `WASMELT_ENV`. By default, whoever starts it can
    /// grant more through them.
    pub fn sealed(&mut self, sealed: bool) -> &mut Compiler {
        self.options.grants.sealed = sealed;
        self
    }

    /// Makes the program call this export in place of `_start`, with its arguments, and print the results.
    pub fn invoke(&mut self, export: impl Into<String>) -> &mut Compiler {
        self.options.invoke = Some(export.into());
        self
    }

    /// Lets no memory, nor the garbage-collected heap, grow past this many bytes.
    pub fn max_memory(&mut self, bytes: u64) -> &mut Compiler {
        self.options.max_memory = Some(bytes);
        self
    }

    /// Sets the room for nested calls, from 128 KiB to 4 GiB. The default is 8 MiB.
    pub fn stack_size(&mut self, bytes: u64) -> &mut Compiler {
        self.options.stack_size = bytes;
        self
    }

    /// Sets whether to leave out the source lines that the module's DWARF gives. Backtraces then have offsets in
    /// the module, and the executable is smaller.
    pub fn strip_debug(&mut self, strip: bool) -> &mut Compiler {
        self.options.strip_debug = strip;
        self
    }

    /// Makes the executable a training one. Each of its runs adds its counts to the [`Profile`] at `path`, which
    /// counts from the present working directory if it is relative.
    pub fn profile_generate(&mut self, path: impl Into<PathBuf>) -> &mut Compiler {
        self.options.profile_output = Some(path.into());
        self
    }

    /// Optimizes by the counts of training runs.
    pub fn profile_use(&mut self, profile: &Profile) -> &mut Compiler {
        self.settings.guide = Some(profile.guide());
        self
    }

    /// Compiles a module or a component, in the binary or the text format.
    ///
    /// # Errors
    /// Fails if the module is invalid, unsupported or too large, if it imports what WASI lacks or does not
    /// export the function to call, if a file cannot be embedded, if the profile is of another module, or if an
    /// option is out of range.
    pub fn compile(&self, module: impl AsRef<[u8]>) -> Result<Executable, Error> {
        let binary = binary(module.as_ref()).map_err(Error::new)?;
        let built = native::build(&binary, &self.options, &self.settings).map_err(Error::new)?;
        Ok(Executable { bytes: built.bytes, notes: built.notes })
    }

    /// Compiles a module to an object file for C programs, as `--emit object` does. The names of its functions start
    /// with `prefix`, in which any character that C does not allow becomes an underscore.
    ///
    /// # Errors
    /// Fails if the module is invalid, unsupported or too large, if it imports anything but functions of numbers and
    /// vectors, or if there are grants, arguments, embedded files, an export to invoke or a profile to generate.
    pub fn compile_object(&self, module: impl AsRef<[u8]>, prefix: &str) -> Result<Object, Error> {
        let binary = binary(module.as_ref()).map_err(Error::new)?;
        let (files, notes) =
            hosted::object(&binary, prefix, &self.options, &self.settings).map_err(Error::new)?;
        Ok(Object { files, notes })
    }
}

/// A compiled module for a C compiler to link: a position-independent ELF object, and its header.
pub struct Object {
    files: object::Object,
    notes: Vec<String>,
}

impl Object {
    /// The contents of the object file.
    pub fn bytes(&self) -> &[u8] {
        &self.files.bytes
    }

    /// The text of the header.
    pub fn header(&self) -> &str {
        &self.files.header
    }

    /// As for [`Executable::notes`].
    pub fn notes(&self) -> impl Iterator<Item = &str> {
        self.notes.iter().map(String::as_str)
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Object").field("len", &self.files.bytes.len()).finish_non_exhaustive()
    }
}

/// A compiled program: an ELF file that needs no other file to run.
#[derive(Clone)]
pub struct Executable {
    bytes: Vec<u8>,
    notes: Vec<String>,
}

impl Executable {
    /// The contents of the file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// What a person should know about it, such as that its profile was of an earlier build. The wording may change
    /// from one version to the next.
    pub fn notes(&self) -> impl Iterator<Item = &str> {
        self.notes.iter().map(String::as_str)
    }

    /// Writes the file, with permission to execute it.
    ///
    /// # Errors
    /// Fails if the file cannot be written. One that was at `path` then stays as it was.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        output::write(path.as_ref(), &self.bytes, Kind::Executable).map_err(Error::new)
    }
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Executable").field("len", &self.bytes.len()).finish_non_exhaustive()
    }
}
