//! Adding a run's counts to the file of a profile, while other runs may be doing the same.
//!
//! A run locks the file, adds what it holds to its own counts, and writes the sums to a new file, which then takes the
//! name. So a reader always finds a whole profile, and a failure leaves the old one.

use core::ffi::CStr;
use core::fmt::{self, Display};
use core::{ptr, slice};

use rustix::fd::OwnedFd;
use rustix::fs::{self, FileType, FlockOperation, Mode, OFlags, Stat};
use rustix::io::{self, Errno};
use rustix::mm::{self, MapFlags, ProtFlags};

use crate::runtime::manifest::TrainingPlan;
use crate::runtime::profile::{Defect, Reader, writing};
use crate::runtime::standalone::console::describe;

pub enum Failure {
    System(Errno),
    NotAFile,
    Unreadable(Defect),
    OtherModule,
}

impl From<Errno> for Failure {
    fn from(error: Errno) -> Failure {
        Failure::System(error)
    }
}

impl From<Defect> for Failure {
    fn from(defect: Defect) -> Failure {
        Failure::Unreadable(defect)
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Failure::System(Errno::NOSPC | Errno::DQUOT) => f.write_str("the disk is full"),
            Failure::System(Errno::ROFS) => f.write_str("the file system is read-only"),
            Failure::System(Errno::ISDIR | Errno::LOOP) | Failure::NotAFile => {
                f.write_str("it is not a regular file")
            }
            Failure::System(error) => describe(error).fmt(f),
            Failure::Unreadable(defect) => defect.fmt(f),
            Failure::OtherModule => f.write_str(
                "it is the profile of another module, or of another build; remove it to start anew",
            ),
        }
    }
}

/// Nothing here is unmapped, since the process is about to end.
pub fn add(plan: &TrainingPlan, counters: &mut [u64]) -> Result<(), Failure> {
    let (file, status) = open_locked(plan.path())?;
    if status.st_size > 0 {
        let len = status.st_size as usize;
        // SAFETY: the mapping is new, and no training run writes to a file once that has the profile's name.
        let bytes = unsafe {
            let start = mm::mmap(ptr::null_mut(), len, ProtFlags::READ, MapFlags::PRIVATE, &file, 0)?;
            slice::from_raw_parts(start.cast(), len)
        };
        add_earlier_runs(plan, bytes, counters)?;
    }

    let len = writing::room(plan.headers.len(), counters.len());
    let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::NORESERVE);
    // SAFETY: the mapping is new, and so ours alone.
    let room = unsafe {
        slice::from_raw_parts_mut(mm::mmap_anonymous(ptr::null_mut(), len, access, flags)?.cast(), len)
    };
    let bytes = writing::write(room, plan.digest, &plan.headers, counters);
    let replaced = replace(plan, bytes, Mode::from_raw_mode(status.st_mode));
    if replaced.is_err() {
        _ = fs::unlink(plan.draft_path());
    }
    Ok(replaced?)
}

/// Opens the file, which is made if it is absent, and waits until no other run has it. The compiler has followed any
/// link of the user's, so one that is there now may be the module's.
fn open_locked(path: &CStr) -> Result<(OwnedFd, Stat), Failure> {
    let flags = OFlags::RDWR | OFlags::CREATE | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::NOFOLLOW;
    loop {
        let file = fs::open(path, flags, Mode::from_raw_mode(0o666))?;
        if FileType::from_raw_mode(fs::fstat(&file)?.st_mode) != FileType::RegularFile {
            return Err(Failure::NotAFile);
        }
        io::retry_on_intr(|| fs::flock(&file, FlockOperation::LockExclusive))?;
        // The run that held the lock may have put another file in its place.
        let status = fs::fstat(&file)?;
        match fs::stat(path) {
            Ok(named) if (named.st_dev, named.st_ino) == (status.st_dev, status.st_ino) => {
                return Ok((file, status));
            }
            Ok(_) | Err(Errno::NOENT) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

fn add_earlier_runs(plan: &TrainingPlan, bytes: &[u8], mut counters: &mut [u64]) -> Result<(), Failure> {
    let mut reader = Reader::new(bytes)?;
    if reader.digest != plan.digest || reader.function_count != plan.headers.len() as u64 {
        return Err(Failure::OtherModule);
    }
    for expected in plan.headers.iter() {
        let (header, entries) = reader.function()?;
        if (header.edges, header.samples) != (expected.edges, expected.samples) {
            return Err(Failure::OtherModule);
        }
        let own;
        (own, counters) = counters.split_at_mut(header.counter_count());
        if entries > 0 {
            reader.add_counts(&header, entries, own)?;
        }
    }
    Ok(reader.finish()?)
}

/// Only the holder of the lock has a draft, so one that is there already is left from a run that was killed.
fn replace(plan: &TrainingPlan, mut bytes: &[u8], mode: Mode) -> io::Result<()> {
    _ = fs::unlink(plan.draft_path());
    let draft = fs::open(plan.draft_path(), OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, mode)?;
    fs::fchmod(&draft, mode)?;
    while !bytes.is_empty() {
        bytes = &bytes[io::retry_on_intr(|| io::write(&draft, bytes))?..];
    }
    fs::rename(plan.draft_path(), plan.path())
}
