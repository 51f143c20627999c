//! How the process was started, and how much of that the module may see.

use core::ffi::{CStr, c_char};

use super::environment::{name, value};
use super::scope::HAS_PATHS;
use crate::runtime::manifest::{Manifest, split_directory};

/// The variables through which whoever starts an executable adds to its grants. Each holds what `--dir`
/// or `--env` takes, any number of times, with commas between.
const MORE_DIRECTORIES: &[u8] = b"WASMELT_DIRS";
const MORE_VARIABLES: &[u8] = b"WASMELT_ENV";

type Bytes = &'static [u8];

/// An entry of the process's `argv` or `envp`. Only the kernel makes these.
#[repr(transparent)]
pub struct Text(*const c_char);

// SAFETY: nothing changes the string.
unsafe impl Sync for Text {}

impl Text {
    fn bytes(&self) -> Bytes {
        // SAFETY: the kernel put a C string here, and nothing changes it.
        unsafe { CStr::from_ptr(self.0) }.to_bytes()
    }
}

#[derive(Clone, Copy)]
pub struct Invocation {
    pub argv: &'static [Text],
    pub envp: &'static [Text],
    pub manifest: &'static Manifest,
    /// A `PWD=...` that replaces any other.
    pub pwd: Option<Bytes>,
}

/// A directory to open at start-up: a `manifest::Directory`, or an item of `WASMELT_DIRS`.
#[derive(Clone, Copy, Default)]
pub struct Grant {
    pub host: Bytes,
    pub guest: Bytes,
    pub read_only: bool,
    pub optional: bool,
    pub beside_executable: bool,
}

impl Invocation {
    /// The executable's base name.
    pub fn name(&self) -> Bytes {
        let path = self.argv.first().map(Text::bytes).unwrap_or_default();
        path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
    }

    /// The module's arguments, the first of which is the name.
    pub fn arguments(&self) -> impl Iterator<Item = Bytes> + Clone {
        let fixed = self.manifest.arguments.iter().map(|argument| &**argument);
        [self.name()].into_iter().chain(fixed).chain(self.argv.iter().skip(1).map(Text::bytes))
    }

    pub fn is_confined(&self) -> bool {
        !HAS_PATHS || self.manifest.grants.unconfined == 0
    }

    pub fn is_sealed(&self) -> bool {
        self.manifest.grants.sealed != 0
    }

    /// The module's variables, each as `NAME=VALUE`. One that is added replaces one that was compiled in, and
    /// that replaces one that is inherited.
    pub fn variables(&self) -> impl Iterator<Item = Bytes> + Clone {
        let compiled = self.compiled_variables().filter(|definition| !self.is_replaced(definition));
        let all = self.inherited_variables().chain(compiled).chain(self.added_variables());
        all.filter(|definition| self.pwd.is_none() || name(definition) != b"PWD").chain(self.pwd)
    }

    /// The value that the module has for a variable.
    pub fn variable(&self, wanted: &[u8]) -> Option<Bytes> {
        Some(value(self.variables().find(|definition| name(definition) == wanted)?))
    }

    fn inherited_variables(&self) -> impl Iterator<Item = Bytes> + Clone {
        let visible = if self.is_confined() { &[] } else { self.envp };
        let is_compiled =
            |inherited| self.compiled_variables().any(|compiled| name(compiled) == name(inherited));
        visible.iter().map(Text::bytes).filter(move |&inherited| HAS_PATHS && !is_compiled(inherited))
    }

    fn compiled_variables(&self) -> impl Iterator<Item = Bytes> + Clone {
        self.manifest.grants.variables.iter().filter_map(|grant| self.definition(grant))
    }

    fn added_variables(&self) -> impl Iterator<Item = Bytes> + Clone {
        self.added(MORE_VARIABLES).filter_map(|grant| self.definition(grant))
    }

    fn is_replaced(&self, compiled: Bytes) -> bool {
        self.added_variables().any(|added| name(added) == name(compiled))
    }

    pub fn directories(&self) -> impl Iterator<Item = Grant> {
        let compiled = self.manifest.grants.directories.iter().map(|directory| Grant {
            host: &directory.host,
            guest: &directory.guest,
            read_only: directory.read_only != 0,
            optional: directory.optional != 0,
            beside_executable: directory.beside_executable != 0,
        });
        let added = self.added(MORE_DIRECTORIES).map(split_directory);
        compiled.chain(added.map(|(host, guest)| Grant { host, guest, ..Grant::default() }))
    }

    /// The grants that are listed in `variable`.
    fn added(&self, variable: Bytes) -> impl Iterator<Item = Bytes> + Clone {
        let list = match self.definition(variable) {
            Some(definition) if !self.is_sealed() => value(definition),
            _ => &[],
        };
        list.split(|&byte| byte == b',').filter(|grant| !grant.is_empty())
    }

    /// The `NAME=VALUE` that `grant` stands for: itself, or for a bare name, the process's own.
    fn definition(&self, grant: Bytes) -> Option<Bytes> {
        if grant.contains(&b'=') {
            Some(grant)
        } else {
            self.envp.iter().map(Text::bytes).find(|text| name(text) == grant)
        }
    }
}
