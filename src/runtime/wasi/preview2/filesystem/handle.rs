//! From the arguments of WASI 0.2 to those of preview 1.

use rustix::fs::FileType;

use super::super::host::Host;
use crate::runtime::preview2::types::{DescriptorType, PathFlags};
use crate::runtime::preview2::{self, wit::Borrow};
use crate::runtime::wasi::descriptor::{Descriptor, Fd};
use crate::runtime::wasi::error::Result;
use crate::runtime::wasi::types::LookupFlags;

pub type This = Borrow<preview2::Descriptor>;

pub fn fd(host: &Host, file: This) -> Result<Fd> {
    Ok(host.objects.get(file)?.fd)
}

pub fn descriptor<'a>(host: &'a Host, file: This) -> Result<&'a Descriptor> {
    Ok(host.cx.descriptors.get(fd(host, file)?)?)
}

impl From<FileType> for DescriptorType {
    fn from(file_type: FileType) -> DescriptorType {
        match file_type {
            FileType::Unknown => DescriptorType::Unknown,
            FileType::BlockDevice => DescriptorType::BlockDevice,
            FileType::CharacterDevice => DescriptorType::CharacterDevice,
            FileType::Directory => DescriptorType::Directory,
            FileType::Fifo => DescriptorType::Fifo,
            FileType::Symlink => DescriptorType::SymbolicLink,
            FileType::RegularFile => DescriptorType::RegularFile,
            FileType::Socket => DescriptorType::Socket,
        }
    }
}

impl From<PathFlags> for LookupFlags {
    fn from(flags: PathFlags) -> LookupFlags {
        if flags.symlink_follow { LookupFlags::SYMLINK_FOLLOW } else { LookupFlags::empty() }
    }
}
