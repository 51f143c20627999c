//! A reader for gimli that pays for each byte out of a budget.
//!
//! DWARF refers to tables and strings by offset, so a small file can ask for one large table over and over.
//! With a budget, reading takes time and memory in proportion to the file, whatever it holds.

use std::borrow::Cow;
use std::cell::Cell;

use gimli::{EndianSlice, Error, LittleEndian, Reader, ReaderOffsetId, Result};

#[derive(Debug)]
pub struct Budget(Cell<usize>);

impl Budget {
    pub fn new(bytes: usize) -> Budget {
        Budget(Cell::new(bytes))
    }

    /// Once this has failed, it always does.
    pub fn spend(&self, bytes: usize) -> Result<()> {
        self.0.set(self.0.get().saturating_sub(bytes));
        if self.0.get() > 0 { Ok(()) } else { Err(Error::Io) }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Metered<'a> {
    bytes: EndianSlice<'a, LittleEndian>,
    budget: &'a Budget,
}

impl<'a> Metered<'a> {
    pub fn new(bytes: &'a [u8], budget: &'a Budget) -> Metered<'a> {
        Metered { bytes: EndianSlice::new(bytes, LittleEndian), budget }
    }

    /// All that is left.
    pub fn bytes(&self) -> Result<&'a [u8]> {
        self.budget.spend(self.bytes.len())?;
        Ok(self.bytes.slice())
    }
}

impl Reader for Metered<'_> {
    type Endian = LittleEndian;
    type Offset = usize;

    fn read_slice(&mut self, buffer: &mut [u8]) -> Result<()> {
        self.budget.spend(buffer.len())?;
        self.bytes.read_slice(buffer)
    }

    /// gimli multiplies an index with no check for overflow. No index, offset or line needs more than 32 bits.
    fn read_uleb128(&mut self) -> Result<u64> {
        self.read_uleb128_u32().map(u64::from)
    }

    fn find(&self, byte: u8) -> Result<usize> {
        self.budget.spend(1)?;
        let found = Reader::find(&self.bytes, byte);
        self.budget.spend(found.unwrap_or(self.bytes.len()))?;
        found
    }

    fn to_slice(&self) -> Result<Cow<'_, [u8]>> {
        Ok(self.bytes()?.into())
    }

    fn to_string(&self) -> Result<Cow<'_, str>> {
        Ok(str::from_utf8(self.bytes()?).map_err(|_| Error::BadUtf8)?.into())
    }

    fn to_string_lossy(&self) -> Result<Cow<'_, str>> {
        Ok(String::from_utf8_lossy(self.bytes()?))
    }

    // The rest read nothing.

    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    fn len(&self) -> usize {
        self.bytes.len()
    }

    fn empty(&mut self) {
        self.bytes.empty();
    }

    fn truncate(&mut self, len: usize) -> Result<()> {
        self.bytes.truncate(len)
    }

    fn skip(&mut self, len: usize) -> Result<()> {
        self.bytes.skip(len)
    }

    fn split(&mut self, len: usize) -> Result<Self> {
        Ok(Metered { bytes: Reader::split(&mut self.bytes, len)?, budget: self.budget })
    }

    fn offset_from(&self, base: &Self) -> usize {
        Reader::offset_from(&self.bytes, &base.bytes)
    }

    fn offset_id(&self) -> ReaderOffsetId {
        self.bytes.offset_id()
    }

    fn lookup_offset_id(&self, id: ReaderOffsetId) -> Option<usize> {
        self.bytes.lookup_offset_id(id)
    }
}
