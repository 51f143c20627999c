//! Where the process is: the paths of its working directory and of its executable.

use core::mem::MaybeUninit;

use rustix::fs::{self, AtFlags, CWD};
use rustix::io::Result;

use super::kernel;
use crate::runtime::wasi::lexical::{components, is_absolute, parent};
use crate::runtime::wasi::{CString, List, PATH_MAX};

/// The absolute path of the working directory, with no link in it.
pub fn working_directory() -> Result<&'static [u8]> {
    let mut space = [0; PATH_MAX];
    concatenate(&[kernel::getcwd(&mut space).unwrap_or(b"/proc/self/cwd")])
}

pub fn is_working_directory(path: &[u8]) -> bool {
    let identity = |path| -> Result<_> {
        let stat = fs::statat(CWD, CString::new(path)?.as_c_str(), AtFlags::empty())?;
        Ok((stat.st_dev, stat.st_ino))
    };
    is_absolute(path) && identity(path) == identity(b".")
}

/// `path`, taken from the folder of the executable. Without `/proc`, that is the folder by which the
/// executable was started, though it may hold only a link.
pub fn beside_executable(path: &[u8]) -> Result<&'static [u8]> {
    let mut space = [MaybeUninit::uninit(); PATH_MAX];
    let executable = match fs::readlinkat_raw(CWD, c"/proc/self/exe", &mut space) {
        Ok((target, _)) => target,
        Err(_) => rustix::param::linux_execfn().to_bytes(),
    };
    concatenate(&[parent(executable), b"/", path])
}

/// `path`, taken from the absolute `directory`, with no `.` or `..` left: `/a/b` and `../c` give `/a/c`.
pub fn absolute(directory: &[u8], path: &[u8]) -> Result<&'static [u8]> {
    let mut joined = List::<u8, 0>::new();
    for name in components(directory).chain(components(path)) {
        if name == b".." {
            joined.truncate(joined.iter().rposition(|&byte| byte == b'/').unwrap_or(0));
        } else {
            joined.push(b'/')?;
            joined.extend(name)?;
        }
    }
    Ok(if joined.is_empty() { b"/" } else { joined.leak() })
}

pub fn concatenate(parts: &[&[u8]]) -> Result<&'static [u8]> {
    let mut whole = List::<u8, 0>::new();
    for part in parts {
        whole.extend(part)?;
    }
    Ok(whole.leak())
}
