//! From an [`Image`] to a static executable for x86-64 Linux.
//!
//! Everything has a fixed address and every relocation is applied here, so start-up does no linking.
//! From [`BASE`] upwards, each on pages of its own:
//!
//! | Section | Contents |
//! |---|---|
//! | `.stub.text`, `.stub.data` | the runtime |
//! | `.text`, `.data` | the image |
//! | `.memory` | the large initial contents of memories, which the stub moves into place |
//! | `.eh_frame`, `.eh_frame_hdr` and `.manifest`, together | how tools unwind; what the stub is told, with the small contents |
//! | `.embedded` | the embedded files, and their index |
//!
//! The symbol table and the `.debug_` sections are for tools alone, so `strip` may remove them.

pub(super) mod call_frame_info;
mod embedded;
mod file;
mod manifest;
mod stub;

use std::ffi::{CString, OsString};
use std::path::PathBuf;

use rayon::prelude::*;

pub use self::embedded::{Embedded, Tree};

use self::file::{Access, File, Segment, Symbol};
use self::stub::Stub;
use crate::codegen::{Address, Call, Image};
use crate::debug::{self, Sites, Source};
use crate::ir::Signature;
use crate::runtime::abi::{FIXED_BASE, reserved_len};
use crate::runtime::profile::Header;
use crate::support::demangle::readable;

/// Where an executable starts: above all that a fixed-address memory can reach.
const BASE: u64 = (FIXED_BASE + reserved_len(1 << 32)).next_power_of_two();

/// What a module may see of the machine that it runs on.
#[derive(Clone, Debug, Default)]
pub struct Grants {
    pub directories: Vec<Directory>,
    /// Each is `NAME=VALUE`, or a `NAME` whose value is looked up when the program starts.
    pub variables: Vec<OsString>,
    /// Whether to ignore `WASMELT_DIRS` and `WASMELT_ENV`, through which more can be granted at start-up.
    pub sealed: bool,
    /// Whether there is no sandbox, so that it sees every file and variable.
    pub unconfined: bool,
    /// Whether a component may use the network. Without a sandbox it may in any case.
    pub network: bool,
}

/// The directory that is at `host` when the program starts. The module knows it as `guest`.
#[derive(Clone, Debug, Default)]
pub struct Directory {
    pub host: PathBuf,
    pub guest: String,
    pub read_only: bool,
    /// Whether the program starts without it if it is absent.
    pub optional: bool,
    /// Whether `host` is relative to the folder of the executable.
    pub beside_executable: bool,
}

/// What satisfies an import.
pub enum Provider {
    /// The function at this position in `imports::FUNCTIONS`.
    Wasi(usize),
    /// The function at this position in `preview2::FUNCTIONS`. The stub then has no other WASI.
    Preview2(usize),
    ThreadSpawn,
    /// A memory, which has its record in the image.
    Memory,
    /// A trap, whose report has this printable name for the import.
    Trap {
        name: String,
        reason: String,
    },
}

/// The profile that an executable adds its counts to.
pub struct Training {
    pub path: CString,
    /// Where a run writes the file that is to replace it.
    pub draft_path: CString,
    pub digest: u64,
    pub headers: Vec<Header>,
}

/// How the stub is to run an image.
pub struct Launch<'a> {
    pub grants: &'a Grants,
    pub stack_size: u64,
    /// The most bytes that the garbage-collected heap may take.
    pub heap_limit: u64,
    pub gc_stress: bool,
    /// What comes before the arguments that the program is started with.
    pub arguments: &'a [OsString],
    pub embedded: &'a Tree,
    /// Whether the module resolves paths as Go's library does.
    pub is_go: bool,
    pub imports: Vec<Provider>,
    /// The offset in the image of the record of the memory that WASI works on.
    pub wasi_memory: Option<u32>,
    /// What to call, in order, before `main`.
    pub initializers: Vec<Call>,
    pub main: Call,
    /// What a spawned thread calls, in order.
    pub thread_calls: Vec<Call>,
    pub signature: Signature,
    pub training: Option<Training>,
}

/// The bytes of the executable.
pub fn link(image: Image, source: &Source, launch: &Launch) -> Vec<u8> {
    let mut stub = Stub::load(BASE, launch, &image);
    let base = stub.data.end();
    let sites = Sites::new(&image, source);
    let debug_sections = debug::dwarf_sections(&image, source, base);
    let manifest = manifest::write(&image, sites.table(), launch, &stub, base);
    let resolve = |address| match address {
        Address::Image(offset) => base + u64::from(offset),
        Address::Import(position) => manifest.imports[position as usize],
        Address::Helper(helper) => stub.helper(helper),
        Address::Execution => stub.execution,
        Address::Instance(_) => unreachable!("no relocation leads into an instance's data"),
    };

    let mut text = Segment::new(".text", Access::Execute, base, image.text);
    let mut data = Segment::new(".data", Access::Write, base + u64::from(image.data_offset), image.data);
    data.zero_up_to(base + u64::from(image.len));
    for relocation in &image.relocations {
        let segment = if relocation.at < image.data_offset { &mut text } else { &mut data };
        segment.set_word(base + u64::from(relocation.at), resolve(relocation.target));
    }
    stub.set_manifest(manifest.address);

    let mut symbols = stub.functions;
    let names: Vec<String> = image.names.par_iter().map(|name| readable(name)).collect();
    for (position, name) in names.into_iter().enumerate() {
        let start = image.routines[position].start;
        let end = match image.routines.get(position + 1) {
            Some(next) => next.start,
            None => image.code_len,
        };
        symbols.push(Symbol { name, address: base + u64::from(start), len: (end - start).into() });
    }
    let file = File {
        entry: stub.entry,
        segments: vec![stub.text, stub.data, text, data, manifest.pages, manifest.records, manifest.embedded],
        symbols,
        debug_sections,
    };
    file.into_bytes()
}
