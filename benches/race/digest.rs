//! SHA-256 in hexadecimal, the form in which the manifest pins modules and outputs.

use std::io::{self, Read};
use std::path::Path;

use sha2::{Digest, Sha256};

pub fn of_stream(mut stream: impl Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    let mut buffer = [0; 1 << 16];
    loop {
        match stream.read(&mut buffer)? {
            0 => return Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()),
            length => hasher.update(&buffer[..length]),
        }
    }
}

pub fn of_file(path: &Path) -> io::Result<String> {
    of_stream(fs_err::File::open(path)?)
}
