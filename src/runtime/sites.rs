//! The site table, which says what each instruction that can trap or call stands for in the input.
//!
//! Only a backtrace reads it, so it is made to be small. Its numbers are in LEB128.
//!
//! - A *text* is a length and that many bytes of printable UTF-8.
//! - A *scope* is a function's code within one file, and the call that it was inlined through, if any. It is four
//!   numbers: the function's name, the file's, the caller's scope, and the place of the call.
//! - A *row* is a site: its offset in the code, its scope, and its place. Each is written as the difference from
//!   the row before. The first is doubled, and is odd if the scope differs, or else the scope is left out.
//!
//! A *place* is a line if its scope has a file, and otherwise an offset in the module. Texts and scopes go by
//! their offsets in `records`, where zero means none.

use core::{fmt, iter};

#[derive(Clone, Copy)]
pub struct SiteTable<'a> {
    pub blocks: &'a [SiteBlock],
    pub rows: &'a [u8],
    pub records: &'a [u8],
}

/// Where reading can start. Blocks are sorted by `start`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SiteBlock {
    /// The offset in the code of its first site. That row's scope and place are differences from zero.
    pub start: u32,
    /// The offset in `rows` of its first row.
    pub first_row: u32,
}

/// The offset of no text or scope.
pub const NO_RECORD: u32 = 0;

/// A line of a backtrace: a function, and how far it had got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Call {
    function: u32,
    file: u32,
    place: u32,
}

impl SiteTable<'_> {
    /// The calls that are under way at the last site up to `offset` in the code, innermost first.
    pub fn calls_at(self, offset: u32) -> impl Iterator<Item = Call> + Clone {
        let (mut scope, mut place) = self.row_at(offset);
        iter::from_fn(move || {
            if scope == NO_RECORD {
                return None;
            }
            let mut record = Reader(&self.records[scope as usize..]);
            let call = Call { function: record.number(), file: record.number(), place };
            (scope, place) = (record.number(), record.number());
            Some(call)
        })
    }

    /// `ratio at stats.c:12`, or `ratio at 0x4f`.
    pub fn display(self, Call { function, file, place }: Call) -> impl fmt::Display {
        fmt::from_fn(move |f| match file {
            NO_RECORD => write!(f, "{} at {place:#x}", self.text(function)),
            _ => write!(f, "{} at {}:{place}", self.text(function), self.text(file)),
        })
    }

    /// The scope and the place of the last site up to `offset`.
    fn row_at(&self, offset: u32) -> (u32, u32) {
        let (mut scope, mut place) = (NO_RECORD, 0u32);
        let (passed, later) =
            self.blocks.split_at(self.blocks.partition_point(|block| block.start <= offset));
        let Some(&SiteBlock { mut start, first_row }) = passed.last() else { return (scope, place) };
        let end = later.first().map_or(self.rows.len(), |next| next.first_row as usize);
        let mut rows = Reader(&self.rows[first_row as usize..end]);
        while !rows.0.is_empty() {
            let advance = rows.number();
            start += advance >> 1;
            if start > offset {
                break;
            }
            if advance & 1 != 0 {
                scope = scope.wrapping_add_signed(rows.difference());
            }
            place = place.wrapping_add_signed(rows.difference());
        }
        (scope, place)
    }

    fn text(&self, offset: u32) -> &str {
        let mut record = Reader(&self.records[offset as usize..]);
        let len = record.number() as usize;
        str::from_utf8(&record.0[..len]).unwrap_or_default()
    }
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn number(&mut self) -> u32 {
        self.bits().0 as u32
    }

    fn difference(&mut self) -> i32 {
        let (bits, count) = self.bits();
        let unused = u64::BITS - count;
        ((bits << unused).cast_signed() >> unused) as i32
    }

    /// The bits of the next number, and how many there are.
    fn bits(&mut self) -> (u64, u32) {
        let (mut bits, mut count) = (0, 0);
        while let Some(byte) = self.0.split_off_first() {
            bits |= u64::from(byte & 0x7f) << count;
            count += 7;
            if byte & 0x80 == 0 {
                break;
            }
        }
        (bits, count)
    }
}
