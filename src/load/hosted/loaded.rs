//! Placing a [`Package`] in this process.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use memmap2::{Mmap, MmapMut};
use rustix::fs::MemfdFlags;
use rustix::mm::{self, MprotectFlags};

use super::interface::Interface;
use super::package::{Package, Pointee};
use super::registry::{self, Registration};
use crate::runtime::hosted::{self, Blueprint, Space, helper_address};

/// A module from which any thread can make instances.
pub struct Loaded {
    pub interface: Interface,
    /// There is none if the module can have no instance.
    code: Option<Code>,
    /// The cleared space of an instance that has gone, for the next.
    spare: Mutex<Option<Space>>,
}

struct Code {
    blueprint: Blueprint,
    /// It comes before the image, and so is dropped first.
    _registration: Registration,
    _image: Mmap,
    _plan: Vec<u64>,
    _contents: Vec<u8>,
    _contents_file: Option<File>,
}

// SAFETY: the blueprint points only into the other fields, and nothing changes those.
unsafe impl Send for Code {}
// SAFETY: likewise.
unsafe impl Sync for Code {}

impl Loaded {
    pub fn new(package: Package) -> Result<Loaded> {
        // SAFETY: it runs once, and each image is in the registry for as long as it is loaded.
        static IS_INSTALLED: LazyLock<bool> =
            LazyLock::new(|| unsafe { hosted::install(registry::contains) });
        ensure!(*IS_INSTALLED, hosted::TOO_OLD);
        if package.image.is_empty() {
            return Ok(Loaded { interface: package.interface, code: None, spare: Mutex::default() });
        }

        let image = map_image(&package).context("cannot map the compiled module")?;
        let mut plan = vec![0u64; package.plan.len().div_ceil(size_of::<u64>())];
        bytemuck::cast_slice_mut(&mut plan)[..package.plan.len()].copy_from_slice(&package.plan);
        // Without the file, each instance gets a copy.
        let contents_file = if package.maps_contents { memory_file(&package.contents).ok() } else { None };
        let start = image.as_ptr();
        let code = Code {
            blueprint: Blueprint {
                plan: plan.as_ptr().cast(),
                code: start,
                data_origin: start,
                contents: package.contents.as_ptr(),
                contents_file: contents_file.as_ref().map_or(-1, File::as_raw_fd),
            },
            _registration: Registration::new(start.addr()..start.addr() + package.data_offset as usize),
            _image: image,
            _plan: plan,
            _contents: package.contents,
            _contents_file: contents_file,
        };
        Ok(Loaded { interface: package.interface, code: Some(code), spare: Mutex::default() })
    }

    pub(super) fn spare(&self) -> MutexGuard<'_, Option<Space>> {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn blueprint(&self) -> Result<&Blueprint> {
        if let Some(code) = &self.code {
            return Ok(&code.blueprint);
        }
        let import = self.interface.impossible_import().expect("any other module has code");
        bail!("the import {import} is {}, and a host can give only functions", import.ty)
    }
}

/// The image with its pointers set, and all of it read-only.
fn map_image(package: &Package) -> io::Result<Mmap> {
    let mut bytes = MmapMut::map_anon(package.image.len())?;
    bytes.copy_from_slice(&package.image);
    for &(at, pointee) in &package.pointers {
        let address = match pointee {
            Pointee::Image(offset) => bytes.as_ptr().wrapping_add(offset as usize),
            Pointee::Helper(helper) => helper_address(helper),
        };
        let word = address.expose_provenance().to_le_bytes();
        bytes[at as usize..][..word.len()].copy_from_slice(&word);
    }
    let image = bytes.make_read_only()?;
    let executable = MprotectFlags::READ | MprotectFlags::EXEC;
    // SAFETY: the range is the start of our own mapping, and stays readable.
    unsafe { mm::mprotect(image.as_ptr().cast_mut().cast(), package.data_offset as usize, executable)? };
    Ok(image)
}

fn memory_file(bytes: &[u8]) -> io::Result<File> {
    let mut file = File::from(rustix::fs::memfd_create("wasmelt", MemfdFlags::CLOEXEC)?);
    file.write_all(bytes)?;
    Ok(file)
}
