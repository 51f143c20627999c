//! Listing a directory, one entry at a time. Entries are read ahead in batches, since each batch costs a seek.

use core::cell::RefCell;

use rustix::fs::FileType;
use rustix::io;

use super::super::host::Host;
use super::super::state::{Batch, Listing};
use super::super::values::{Source, Value};
use crate::runtime::preview2::DirectoryEntryStream;
use crate::runtime::preview2::types::{DescriptorType, DirectoryEntry};
use crate::runtime::preview2::wit::Borrow;
use crate::runtime::wasi::descriptor::Fd;
use crate::runtime::wasi::error::Result;
use crate::runtime::wasi::list::List;
use crate::runtime::wasi::listing::{self, Sink};

/// The number of bytes at which a batch ends.
const BATCH_LEN: usize = 8 << 10;

impl Listing {
    pub fn of(directory: Fd) -> Listing {
        Listing { directory, batch: RefCell::new(Batch { entries: List::new(), used: 0, cookie: 0 }) }
    }
}

pub fn read_directory_entry(
    host: &mut Host,
    this: Borrow<DirectoryEntryStream>,
) -> Result<Option<DirectoryEntry>> {
    let listing = host.objects.get(this)?;
    let mut batch = listing.batch.borrow_mut();
    if batch.used == batch.entries.len() {
        batch.entries.truncate(0);
        batch.used = 0;
        let cookie = batch.cookie;
        let mut filler = Filler { batch: &mut batch, outcome: Ok(()) };
        listing::list(host.cx.descriptors.get(listing.directory)?, cookie, &mut filler)?;
        filler.outcome?;
    }
    let [kind, rest @ ..] = &batch.entries[batch.used..] else { return Ok(None) };
    let r#type = DescriptorType::lift(Source::Memory(&[*kind]))?;
    let mut name = List::<u8, 256>::new();
    name.extend(rest.split(|&byte| byte == 0).next().unwrap_or_default())?;
    batch.used += 1 + name.len() + 1;
    drop(batch);
    Ok(Some(DirectoryEntry { r#type, name: host.new_name(&name)? }))
}

struct Filler<'a> {
    batch: &'a mut Batch,
    outcome: io::Result<()>,
}

impl Sink for Filler<'_> {
    fn is_full(&self) -> bool {
        self.batch.entries.len() >= BATCH_LEN || self.outcome.is_err()
    }

    fn put_entry(&mut self, next: u64, _inode: u64, file_type: FileType, name: &[u8]) {
        let entries = &mut self.batch.entries;
        if name != b"." && name != b".." {
            let len = entries.len();
            self.outcome = append(entries, file_type.into(), name);
            if self.outcome.is_err() {
                return entries.truncate(len);
            }
        }
        self.batch.cookie = next;
    }
}

fn append(entries: &mut List<u8, 0>, kind: DescriptorType, name: &[u8]) -> io::Result<()> {
    entries.push(kind as u8)?;
    entries.extend(name)?;
    entries.push(0)
}
