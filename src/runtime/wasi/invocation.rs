//! How the process was started, and how much of that the module may see.

use core::ffi::{CStr, c_char};

use crate::runtime::manifest::{Grants, split_directory};

/// The variables through which whoever starts an executable adds to its grants. Each holds what `--dir`
/// or `--env` takes, any number of times, with commas between.
const MORE_DIRECTORIES: &[u8] = b"WASMELT_DIRS";
const MORE_VARIABLES: &[u8] = b"WASMELT_ENV";

type Bytes = &'static [u8];

/// An entry of the process's `argv` or `envp`. Only the kernel makes these.
#[repr(transparent)]
pub struct Text(*const c_char);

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
    pub grants: &'static Grants,
}

impl Invocation {
    /// The executable's base name.
    pub fn name(&self) -> Bytes {
        let path = self.argv.first().map(Text::bytes).unwrap_or_default();
        path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
    }

    /// The module's arguments, the first of which is the name.
    pub fn arguments(&self) -> impl Iterator<Item = Bytes> + Clone {
        [self.name()].into_iter().chain(self.argv.iter().skip(1).map(Text::bytes))
    }

    /// The module's variables, each as `NAME=VALUE`. One that is added replaces one that was compiled in.
    pub fn variables(&self) -> impl Iterator<Item = Bytes> + Clone {
        let compiled = self.grants.variables.iter().filter_map(|grant| self.definition(grant));
        compiled.filter(|definition| !self.is_replaced(definition)).chain(self.added_variables())
    }

    fn added_variables(&self) -> impl Iterator<Item = Bytes> + Clone {
        self.added(MORE_VARIABLES).filter_map(|grant| self.definition(grant))
    }

    fn is_replaced(&self, compiled: Bytes) -> bool {
        self.added_variables().any(|added| name(added) == name(compiled))
    }

    /// The path of each granted directory, and the module's name for it.
    pub fn directories(&self) -> impl Iterator<Item = (Bytes, Bytes)> {
        let compiled = self.grants.directories.iter().map(|directory| (&*directory.host, &*directory.guest));
        compiled.chain(self.added(MORE_DIRECTORIES).map(split_directory))
    }

    /// The grants that are listed in `variable`.
    fn added(&self, variable: Bytes) -> impl Iterator<Item = Bytes> + Clone {
        let is_sealed = self.grants.sealed != 0;
        let list = match self.definition(variable) {
            Some(definition) if !is_sealed => value(definition),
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

fn name(definition: &[u8]) -> &[u8] {
    definition.split(|&byte| byte == b'=').next().unwrap_or(definition)
}

fn value(definition: &[u8]) -> &[u8] {
    definition.get(name(definition).len() + 1..).unwrap_or_default()
}
