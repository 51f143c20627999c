//! The runtime as `build.rs` built it, moved to its place in an executable.
//!
//! The stub is part of this program, so a surprise in it is a bug here and not an error to report.

use std::collections::BTreeMap;
use std::mem::offset_of;

use object::elf::R_X86_64_RELATIVE;
use object::read::elf::{ElfFile64, ElfSection64};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, SymbolKind};

use super::call_frame_info::{Code, Rule};
use super::file::{Access, PAGE, Segment, Symbol};
use super::{Launch, Provider};
use crate::codegen::Image;
use crate::ir::Signature;
use crate::runtime::abi::{Helper, HostFunc};

static PLAIN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/plain.elf"));
/// Larger builds, with the features that `build.rs` describes.
static WITH_VALUES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/values.elf"));
static WITH_PATHS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/paths.elf"));
static WITH_BOTH: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/both.elf"));
static WITH_THREADS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/threads.elf"));
static WITH_THREADS_AND_VALUES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/threads-values.elf"));
static FOR_COMPONENTS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/components.elf"));
static FOR_TRAINING: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/training.elf"));
static FOR_TRAINING_THREADS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/threads-training.elf"));
static FOR_TRAINING_COMPONENTS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/components-training.elf"));

/// The routines in assembly that a tool may find on a stack. All that is in Rust has a frame pointer.
const NAKED: [(&str, Rule); 5] = [
    ("wasmelt_start", Rule::Outermost),
    (THREAD_BEGIN, Rule::Outermost),
    ("arch::x64::stack_switch::enter", Rule::Outermost),
    ("arch::x64::bulk::copy", Rule::Depth(0)),
    ("arch::x64::bulk::fill", Rule::Depth(0)),
];

/// Only a stub with threads is sure to have this one.
const THREAD_BEGIN: &str = "arch::x64::thread::begin";

pub struct Stub {
    pub text: Segment,
    pub data: Segment,
    pub entry: u64,
    pub functions: Vec<Symbol>,
    /// The addresses of the statics with these names.
    manifest: u64,
    imports: u64,
    pub thread_spawn: u64,
    unknown_import: u64,
    helpers: u64,
    pub execution: u64,
}

impl Stub {
    /// The smallest stub that can carry out `launch` for `image`, at `base`.
    pub fn load(base: u64, launch: &Launch, image: &Image) -> Stub {
        let has_threads = image.instance_data.is_some();
        let is_preview2 = launch.imports.iter().any(|provider| matches!(provider, Provider::Preview2(_)));
        let trains = launch.training.is_some();
        let bytes = match (launch.signature != Signature::default(), needs_paths(launch)) {
            _ if trains && is_preview2 => FOR_TRAINING_COMPONENTS,
            _ if trains && has_threads => FOR_TRAINING_THREADS,
            _ if trains => FOR_TRAINING,
            _ if is_preview2 => FOR_COMPONENTS,
            (false, _) if has_threads => WITH_THREADS,
            (true, _) if has_threads => WITH_THREADS_AND_VALUES,
            (false, false) => PLAIN,
            (true, false) => WITH_VALUES,
            (false, true) => WITH_PATHS,
            (true, true) => WITH_BOTH,
        };
        let file = ElfFile64::<LittleEndian>::parse(bytes).expect("the stub is an ELF file");
        let section = |name| file.section_by_name(name).expect("the layout has this section");
        let segment = |section: ElfSection64<_>, name, access| {
            let bytes = section.data().expect("the stub is complete");
            Segment::new(name, access, base + section.address(), bytes.into())
        };
        let mut text = segment(section(".text"), ".stub.text", Access::Execute);
        if image.uses_collector {
            text = segment(section(".collector"), ".stub.text", Access::Execute);
            let address = text.append(section(".text").data().expect("the stub is complete"), PAGE);
            assert_eq!(address, base + section(".text").address());
        }
        let mut data = segment(section(".data"), ".stub.data", Access::Write);
        let zeros = section(".bss");
        data.zero_up_to(base + zeros.address() + zeros.size());
        for (offset, relocation) in file.dynamic_relocations().into_iter().flatten() {
            assert_eq!(relocation.flags(), RelocationFlags::Elf { r_type: R_X86_64_RELATIVE });
            data.set_word(base + offset, base.strict_add_signed(relocation.addend()));
        }

        let mut functions = vec![];
        for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text) {
            if base + symbol.address() < text.address() {
                continue;
            }
            let path = rustc_demangle::demangle(symbol.name().expect("Rust's symbols are UTF-8"));
            let name = format!("{path:#}").replace("stub::runtime::", "");
            functions.push(Symbol { name, address: base + symbol.address(), len: symbol.size() });
        }
        let find = |name| base + file.symbol_by_name(name).expect("the stub has this static").address();
        Stub {
            text,
            data,
            entry: base + file.entry(),
            functions,
            manifest: find("MANIFEST"),
            imports: find("IMPORTS"),
            thread_spawn: find("THREAD_SPAWN"),
            unknown_import: find("UNKNOWN_IMPORT"),
            helpers: find("HELPERS"),
            execution: find("EXECUTION"),
        }
    }

    /// The address of the `HostFunc` for this position in the table of its version of WASI.
    pub fn import(&self, number: usize) -> u64 {
        self.imports + (number * size_of::<HostFunc>()) as u64
    }

    /// The address of the code that raises the trap for an unknown import.
    pub fn call_unknown(&self) -> u64 {
        self.data.word(self.unknown_import + offset_of!(HostFunc, call) as u64)
    }

    /// The address of the code of `helper`.
    pub fn helper(&self, helper: Helper) -> u64 {
        self.data.word(self.helpers + (helper as usize * size_of::<u64>()) as u64)
    }

    /// How tools can unwind its code.
    pub fn unwinding(&self) -> Code {
        let address = self.text.address();
        let mut steps = BTreeMap::from([(0, Rule::FramePointer)]);
        for (name, rule) in NAKED {
            let Some(routine) = self.functions.iter().find(|it| it.name == name) else {
                assert_eq!(name, THREAD_BEGIN, "the stub lacks this routine");
                continue;
            };
            let start = (routine.address - address) as u32;
            steps.insert(start, rule);
            steps.entry(start + routine.len as u32).or_insert(Rule::FramePointer);
        }
        Code { address, len: (self.text.end() - address) as u32, steps: steps.into_iter().collect() }
    }

    pub fn set_manifest(&mut self, address: u64) {
        self.data.set_word(self.manifest, address);
    }
}

fn needs_paths(launch: &Launch) -> bool {
    let is_beside = launch.grants.directories.iter().any(|directory| directory.beside_executable);
    launch.grants.unconfined || !launch.embedded.is_empty() || is_beside || launch.is_go
}

#[cfg(test)]
mod tests {
    #[derive(serde::Deserialize)]
    struct Lock {
        package: Vec<Package>,
    }

    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct Package {
        name: String,
        version: String,
    }

    #[test]
    fn the_stub_is_built_from_our_locked_versions() {
        let ours: Lock = toml::from_str(include_str!("../../../Cargo.lock")).unwrap();
        let stubs: Lock = toml::from_str(include_str!(concat!(env!("OUT_DIR"), "/Cargo.lock"))).unwrap();
        let unlocked = stubs.package.iter().filter(|package| !ours.package.contains(package));
        assert_eq!(unlocked.map(|package| &package.name).collect::<Vec<_>>(), ["stub"]);
    }
}
