//! The file format of a profile, and the counters from which a training executable writes one.
//!
//! `docs/profiles.md` gives the format. Users store such files, so what is here may never change for version 1.
//!
//! In memory, each function has a run of 64-bit counters: how often it was entered, then one for each edge of its
//! branches, then a *sample* for each operand whose values are watched.

use xxhash_rust::xxh64::xxh64;

pub const MAGIC: [u8; 8] = *b"\0melt\r\n\x1a";
pub const VERSION: u32 = 1;

const CHECKSUM_LEN: usize = size_of::<u64>();

/// A sample counts all runs of its operator, and then has so many buckets, each of a value and its votes.
pub const BUCKETS: usize = 8;
pub const SAMPLE_LEN: usize = 1 + 2 * BUCKETS;

/// A value's bucket is the top bits of its low half times this.
pub const BUCKET_MULTIPLIER: u32 = 0x9e37_79b1;
pub const BUCKET_SHIFT: u32 = u32::BITS - BUCKETS.ilog2();

/// The hash of all that the format hashes.
pub fn hash(bytes: &[u8]) -> u64 {
    xxh64(bytes, 0)
}

/// What a profile says of a function, besides its counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Header {
    /// The hash of its opcodes and its branches' labels, which a change elsewhere in the program leaves alone.
    pub shape: u64,
    /// The hash of its name, or zero.
    pub name: u64,
    /// One more than the first index at which table 0 starts out with it, or zero.
    pub slot: u64,
    pub edges: u64,
    pub samples: u64,
}

impl Header {
    pub fn counter_count(&self) -> usize {
        1 + self.edges as usize + self.samples as usize * SAMPLE_LEN
    }
}

/// Adds `votes` for `value` to `sample`, as generated code adds one. The values of a bucket vote each other down, as
/// in Boyer and Moore's search for a majority. So a value came at least as often as its votes say.
pub fn vote(sample: &mut [u64], value: u64, votes: u64) {
    let bucket = ((value as u32).wrapping_mul(BUCKET_MULTIPLIER) >> BUCKET_SHIFT) as usize;
    let [leader, lead] = &mut sample[1..].as_chunks_mut().0[bucket];
    if *leader == value {
        *lead = lead.saturating_add(votes);
    } else if *lead >= votes {
        *lead -= votes;
    } else {
        (*leader, *lead) = (value, votes - *lead);
    }
}

/// Each value of `sample` that has votes, with their number.
pub fn leaders(sample: &[u64]) -> impl Iterator<Item = [u64; 2]> {
    sample[1..].as_chunks().0.iter().copied().filter(|&[_, votes]| votes > 0)
}

/// Why some bytes cannot be read as a profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defect {
    Empty,
    NoProfile,
    Version(u32),
    Checksum,
    Malformed,
}

impl core::fmt::Display for Defect {
    fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        match self {
            Defect::Empty => f.write_str("it is empty"),
            Defect::NoProfile => f.write_str("it is not a wasmelt profile, or its start is damaged"),
            Defect::Version(version) => {
                write!(f, "its format has version {version}, and this wasmelt knows only version {VERSION}")
            }
            Defect::Checksum => f.write_str("it is damaged or cut short: its checksum does not match"),
            Defect::Malformed => f.write_str("it is damaged: its counts do not fit its functions"),
        }
    }
}

impl core::error::Error for Defect {}

/// Reads a file in order: for each function, [`Reader::function`] and then, if it was entered, [`Reader::add_counts`].
pub struct Reader<'a> {
    rest: &'a [u8],
    pub checksum: u64,
    /// The hash of the module's code.
    pub digest: u64,
    pub function_count: u64,
}

impl<'a> Reader<'a> {
    pub fn new(file: &'a [u8]) -> Result<Reader<'a>, Defect> {
        if file.is_empty() {
            return Err(Defect::Empty);
        }
        let after_magic = file.strip_prefix(&MAGIC).ok_or(Defect::NoProfile)?;
        let (&version, after_version) = after_magic.split_first_chunk().ok_or(Defect::Checksum)?;
        let version = u32::from_le_bytes(version);
        if version != VERSION {
            return Err(Defect::Version(version));
        }
        let (rest, &checksum) = after_version.split_last_chunk().ok_or(Defect::Checksum)?;
        let checksum = u64::from_le_bytes(checksum);
        if hash(&file[..file.len() - CHECKSUM_LEN]) != checksum {
            return Err(Defect::Checksum);
        }
        let mut reader = Reader { rest, checksum, digest: 0, function_count: 0 };
        reader.digest = reader.word()?;
        reader.function_count = reader.number()?;
        Ok(reader)
    }

    /// The next function, and how often it was entered. If it was, it has no more counters than the file could fill.
    pub fn function(&mut self) -> Result<(Header, u64), Defect> {
        let header = Header {
            shape: self.word()?,
            name: self.word()?,
            slot: self.number()?,
            edges: self.number()?,
            samples: self.number()?,
        };
        let entries = self.number()?;
        if entries > 0 && header.edges.saturating_add(header.samples) > self.rest.len() as u64 {
            return Err(Defect::Malformed);
        }
        Ok((header, entries))
    }

    /// Adds the counts of the function that has just been read to its `counters`.
    pub fn add_counts(&mut self, header: &Header, entries: u64, counters: &mut [u64]) -> Result<(), Defect> {
        counters[0] = counters[0].saturating_add(entries);
        let (edges, samples) = counters[1..].split_at_mut(header.edges as usize);
        for edge in edges {
            *edge = edge.saturating_add(self.number()?);
        }
        for sample in samples.chunks_exact_mut(SAMPLE_LEN) {
            sample[0] = sample[0].saturating_add(self.number()?);
            for _ in 0..self.number()? {
                vote(sample, self.number()?, self.number()?);
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<(), Defect> {
        if self.rest.is_empty() { Ok(()) } else { Err(Defect::Malformed) }
    }

    fn word(&mut self) -> Result<u64, Defect> {
        let (&word, rest) = self.rest.split_first_chunk().ok_or(Defect::Malformed)?;
        self.rest = rest;
        Ok(u64::from_le_bytes(word))
    }

    fn number(&mut self) -> Result<u64, Defect> {
        let mut len = 0;
        let number = leb128fmt::decode_uint_slice::<u64, 64>(self.rest, &mut len);
        let number = number.map_err(|_| Defect::Malformed)?;
        self.rest = &self.rest[len..];
        Ok(number)
    }
}

/// Only a training executable writes profiles.
#[cfg(any(stub, test))]
pub mod writing {
    use super::{Header, MAGIC, SAMPLE_LEN, VERSION, hash, leaders};

    /// The most bytes that a word or a number takes.
    const MAX_FIELD_LEN: usize = 10;

    /// Enough room for any file of so many functions and counters.
    pub fn room(function_count: usize, counter_count: usize) -> usize {
        // A header has five fields, and so does the file itself. A sample has one more than it has counters.
        (5 + 5 * function_count + counter_count + counter_count / SAMPLE_LEN) * MAX_FIELD_LEN
    }

    /// Writes a whole file at the start of `room`, and returns that part.
    pub fn write<'a>(room: &'a mut [u8], digest: u64, headers: &[Header], mut counters: &[u64]) -> &'a [u8] {
        let mut writer = Writer { room, len: 0 };
        writer.bytes(&MAGIC);
        writer.bytes(&VERSION.to_le_bytes());
        writer.word(digest);
        writer.number(headers.len() as u64);
        for header in headers {
            let own;
            (own, counters) = counters.split_at(header.counter_count());
            writer.function(header, own);
        }
        writer.word(hash(&writer.room[..writer.len]));
        &writer.room[..writer.len]
    }

    struct Writer<'a> {
        room: &'a mut [u8],
        len: usize,
    }

    impl Writer<'_> {
        fn function(&mut self, header: &Header, counters: &[u64]) {
            let entries = counters[0];
            self.word(header.shape);
            self.word(header.name);
            for number in [header.slot, header.edges, header.samples, entries] {
                self.number(number);
            }
            if entries == 0 {
                return;
            }
            let (edges, samples) = counters[1..].split_at(header.edges as usize);
            for &count in edges {
                self.number(count);
            }
            for sample in samples.chunks_exact(SAMPLE_LEN) {
                self.number(sample[0]);
                self.number(leaders(sample).count() as u64);
                for [value, votes] in leaders(sample) {
                    self.number(value);
                    self.number(votes);
                }
            }
        }

        fn bytes(&mut self, bytes: &[u8]) {
            self.room[self.len..][..bytes.len()].copy_from_slice(bytes);
            self.len += bytes.len();
        }

        fn word(&mut self, word: u64) {
            self.bytes(&word.to_le_bytes());
        }

        fn number(&mut self, number: u64) {
            leb128fmt::encode_uint_slice::<u64, 64>(number, self.room, &mut self.len).expect("there is room");
        }
    }
}
