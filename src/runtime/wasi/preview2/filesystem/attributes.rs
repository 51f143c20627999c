//! A file's flags, type, times and identity.

use rustix::fs::{Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};
use rustix::io::Errno;

use super::super::host::Host;
use super::super::wall_clock::datetime;
use super::handle::{This, descriptor, fd};
use crate::runtime::preview2::types::{
    Datetime, DescriptorFlags, DescriptorStat, DescriptorType, MetadataHashValue, NewTimestamp, PathFlags,
};
use crate::runtime::preview2::wit::String;
use crate::runtime::wasi::descriptor::Descriptor;
use crate::runtime::wasi::error::Result;
use crate::runtime::wasi::metadata::{self, FileStat, Status};
use crate::runtime::wasi::types::{FdFlags, Rights, file_type};

/// Whether a directory can be changed depends on its grant alone, since libraries never ask for that.
pub fn get_flags(host: &mut Host, this: This) -> Result<DescriptorFlags> {
    let descriptor = descriptor(host, this)?;
    let mut flags = DescriptorFlags { read: true, ..DescriptorFlags::default() };
    match descriptor {
        Descriptor::File(file) => {
            flags.read = file.access.contains(Rights::FD_READ);
            flags.write = file.access.contains(Rights::FD_WRITE);
        }
        Descriptor::Directory(directory) => flags.mutate_directory = !directory.scope.read_only,
        _ => {}
    }
    if let Some(sync) = descriptor.flags() {
        let sync = *sync.lock();
        flags.file_integrity_sync = sync.contains(FdFlags::SYNC);
        flags.data_integrity_sync = sync.contains(FdFlags::DSYNC);
        flags.requested_write_sync = sync.contains(FdFlags::RSYNC);
    }
    Ok(flags)
}

pub fn get_type(host: &mut Host, this: This) -> Result<DescriptorType> {
    match descriptor(host, this)? {
        Descriptor::Directory(_) | Descriptor::Ungranted => Ok(DescriptorType::Directory),
        _ => Ok(stat(host, this)?.r#type),
    }
}

pub fn stat(host: &mut Host, this: This) -> Result<DescriptorStat> {
    Ok(describe(&status(host, this)?))
}

pub fn stat_at(host: &mut Host, this: This, lookup: PathFlags, path: String) -> Result<DescriptorStat> {
    Ok(describe(&status_at(host, this, lookup, path)?))
}

pub fn metadata_hash(host: &mut Host, this: This) -> Result<MetadataHashValue> {
    Ok(hash(&status(host, this)?))
}

pub fn metadata_hash_at(
    host: &mut Host,
    this: This,
    lookup: PathFlags,
    path: String,
) -> Result<MetadataHashValue> {
    Ok(hash(&status_at(host, this, lookup, path)?))
}

pub fn is_same_object(host: &mut Host, this: This, other: This) -> Result<bool> {
    if fd(host, this)? == fd(host, other)? {
        return Ok(true);
    }
    match (metadata_hash(host, this), metadata_hash(host, other)) {
        (Ok(one), Ok(other)) => Ok(one.lower == other.lower && one.upper == other.upper),
        _ => Ok(false),
    }
}

pub fn set_times(host: &mut Host, this: This, accessed: NewTimestamp, modified: NewTimestamp) -> Result {
    metadata::set_times(&host.cx, fd(host, this)?, &timestamps(accessed, modified)?)
}

pub fn set_times_at(
    host: &mut Host,
    this: This,
    lookup: PathFlags,
    path: String,
    accessed: NewTimestamp,
    modified: NewTimestamp,
) -> Result {
    let times = timestamps(accessed, modified)?;
    metadata::set_times_at(&host.cx, fd(host, this)?, lookup.into(), path.input(), &times)
}

fn timestamps(accessed: NewTimestamp, modified: NewTimestamp) -> Result<Timestamps> {
    Ok(Timestamps { last_access: timespec(accessed)?, last_modification: timespec(modified)? })
}

fn timespec(time: NewTimestamp) -> Result<Timespec> {
    match time {
        NewTimestamp::NoChange => Ok(Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT }),
        NewTimestamp::Now => Ok(Timespec { tv_sec: 0, tv_nsec: UTIME_NOW }),
        // The kernel would take two of these for the other cases.
        NewTimestamp::Timestamp(Datetime { nanoseconds: 1_000_000_000.., .. }) => Err(Errno::INVAL.into()),
        NewTimestamp::Timestamp(Datetime { seconds, nanoseconds }) => Ok(Timespec {
            tv_sec: seconds.try_into().map_err(|_| Errno::OVERFLOW)?,
            tv_nsec: nanoseconds.into(),
        }),
    }
}

fn status(host: &Host, file: This) -> Result<Status> {
    Status::of(&host.cx, fd(host, file)?)
}

fn status_at(host: &Host, start: This, lookup: PathFlags, path: String) -> Result<Status> {
    Status::at(&host.cx, fd(host, start)?, lookup.into(), path.input())
}

fn describe(status: &Status) -> DescriptorStat {
    let file = FileStat::new(status);
    // Preview 1 has no number for a FIFO.
    let kind = match status {
        Status::Host(stat) => file_type(stat),
        Status::Embedded(node) => node.file_type(),
    };
    DescriptorStat {
        r#type: kind.into(),
        link_count: file.links,
        size: file.size,
        data_access_timestamp: Some(datetime(file.accessed)),
        data_modification_timestamp: Some(datetime(file.modified)),
        status_change_timestamp: Some(datetime(file.changed)),
    }
}

/// Two files have the same hash only if they are the same file.
///
/// Libraries take the lower half for the inode's number, and give every file one device. So that half must not
/// change when the file is written, and should differ between devices.
fn hash(status: &Status) -> MetadataHashValue {
    let FileStat { device, inode, .. } = FileStat::new(status);
    MetadataHashValue { lower: inode ^ device.reverse_bits(), upper: device }
}
