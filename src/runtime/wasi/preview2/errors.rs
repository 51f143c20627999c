//! The resource that says why a stream failed.

use super::host::Host;
use super::outcome::{file_error, network_error};
use crate::runtime::preview2::Error;
use crate::runtime::preview2::types::{FileError, NetworkError};
use crate::runtime::preview2::wit::{Borrow, String, Type, Wit};
use crate::runtime::wasi::error::Result;

/// It is the name of the error's code.
pub fn to_debug_string(host: &mut Host, this: Borrow<Error>) -> Result<String> {
    let cause = host.objects.get(this)?;
    let name = if cause.is_of_socket {
        (const { cases(NetworkError::TYPE) })[network_error(cause.errno) as usize]
    } else {
        (const { cases(FileError::TYPE) })[file_error(cause.errno) as usize]
    };
    host.new_string(name.as_bytes())
}

const fn cases(enumeration: Type) -> &'static [&'static str] {
    let Type::Enum(names) = enumeration else { panic!("an error code is an enum") };
    names
}

pub fn filesystem_error_code(host: &mut Host, error: Borrow<Error>) -> Result<Option<FileError>> {
    let cause = host.objects.get(error)?;
    Ok(if cause.is_of_socket { None } else { Some(file_error(cause.errno)) })
}

pub fn network_error_code(host: &mut Host, error: Borrow<Error>) -> Result<Option<NetworkError>> {
    let cause = host.objects.get(error)?;
    Ok(if cause.is_of_socket { Some(network_error(cause.errno)) } else { None })
}
