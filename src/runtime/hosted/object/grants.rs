//! The header's `wasmelt_wasi`, and giving an instance what that says.

use core::ffi::{CStr, c_char, c_int};
use core::{iter, ptr, slice};

use crate::runtime::hosted::{Instance, Stream};
use crate::runtime::wasi::List;

#[repr(C)]
pub struct Wasi {
    arguments: *const *const c_char,
    variables: *const *const c_char,
    directories: *const Directory,
    directory_count: usize,
    streams: *const [c_int; 3],
}

impl Wasi {
    pub const NOTHING: Wasi = Wasi {
        arguments: ptr::null(),
        variables: ptr::null(),
        directories: ptr::null(),
        directory_count: 0,
        streams: ptr::null(),
    };
}

#[repr(C)]
struct Directory {
    host: *const c_char,
    guest: *const c_char,
    read_only: c_int,
}

/// An instance's copies of the host's strings, each with its NUL.
pub struct Strings(List<u8, 0>);

impl Strings {
    pub const EMPTY: Strings = Strings(List::new());

    /// Returns how long the list has become.
    fn add<'a>(&mut self, strings: impl Iterator<Item = &'a CStr>) -> Option<usize> {
        for string in strings {
            self.0.extend(string.to_bytes_with_nul()).ok()?;
        }
        Some(self.0.len())
    }
}

/// # Safety
/// `wasi` must be as the header asks, the instance must be new, and `strings` must outlast it unchanged.
pub unsafe fn grant(instance: &Instance, wasi: &Wasi, strings: &mut Strings) -> Option<()> {
    // SAFETY: the caller vouches for each pointer.
    unsafe {
        let directories = match wasi.directory_count {
            0 => &[],
            count => slice::from_raw_parts(wasi.directories, count),
        };
        let guest = |it: &Directory| CStr::from_ptr(if it.guest.is_null() { it.host } else { it.guest });
        let arguments_end = strings.add(until_null(wasi.arguments))?;
        let variables_end = strings.add(until_null(wasi.variables))?;
        strings.add(directories.iter().map(guest))?;

        let descriptors = wasi.streams.as_ref().unwrap_or(&[-1; 3]);
        let streams = descriptors.map(|fd| if fd < 0 { Stream::Null } else { Stream::Lent(fd) });
        instance.start_wasi(streams, &strings.0[..arguments_end], &strings.0[arguments_end..variables_end]);
        let names = strings.0[variables_end..].split(|&byte| byte == 0);
        for (directory, name) in directories.iter().zip(names) {
            let host = CStr::from_ptr(directory.host).to_bytes();
            instance.grant_directory(host, name, directory.read_only != 0).ok()?;
        }
    }
    Some(())
}

/// # Safety
/// `list` must be null, or point at pointers to strings of which the last is null.
unsafe fn until_null<'a>(mut list: *const *const c_char) -> impl Iterator<Item = &'a CStr> {
    // SAFETY: the caller vouches for the list, up to its null.
    iter::from_fn(move || unsafe {
        let string = list.as_ref()?.as_ref().map(|_| CStr::from_ptr(*list))?;
        list = list.add(1);
        Some(string)
    })
}
