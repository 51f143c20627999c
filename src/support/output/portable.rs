//! Writing on any other host, with what the standard library offers.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use super::{Kind, directory_of, send};

/// No executables are made on these hosts, so the kind makes no difference.
pub fn write(path: &Path, bytes: &[u8], _: Kind) -> io::Result<()> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => replace(path, bytes, None),
        Err(error) => Err(error),
        Ok(old) if !old.is_file() => send(File::options().append(true).open(path)?, bytes),
        Ok(old) if path.is_symlink() => replace(&fs::canonicalize(path)?, bytes, Some(old.permissions())),
        Ok(old) => replace(path, bytes, Some(old.permissions())),
    }
}

/// Writes a new file beside `path` and renames it.
fn replace(path: &Path, bytes: &[u8], permissions: Option<fs::Permissions>) -> io::Result<()> {
    let create = |name: &Path| File::create_new(name);
    let mut file = tempfile::Builder::new().prefix(".wasmelt-").make_in(directory_of(path), create)?;
    file.write_all(bytes)?;
    if let Some(permissions) = permissions
        && permissions != file.as_file().metadata()?.permissions()
    {
        file.as_file().set_permissions(permissions)?;
    }
    Ok(file.into_temp_path().persist(path)?)
}

/// A stream as it is, which is taken to block.
pub struct Blocking<Stream>(pub Stream);

impl<Stream: Read> Read for Blocking<Stream> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl<Stream: Write> Write for Blocking<Stream> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_file_is_replaced_through_its_link_and_keeps_its_permissions() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        write(&file, b"old", Kind::Data).unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
        symlink("file", &link).unwrap();

        write(&link, b"new", Kind::Data).unwrap();
        let mut contents = vec![];
        Blocking(File::open(&file).unwrap()).read_to_end(&mut contents).unwrap();
        assert_eq!(contents, b"new");
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
        assert!(link.is_symlink());
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    }
}
