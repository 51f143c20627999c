//! Lists, strings and results in the exchange memory, which is an arena that generated code resets for each call.

use core::marker::PhantomData;

use rustix::io::Errno;

use super::host::Host;
use super::outcome::Outcome;
use super::values::{Layout, Source, Value};
use crate::runtime::abi::PAGE_SIZE;
use crate::runtime::memory::UPKEEP;
use crate::runtime::preview2::wit::{List, String};
use crate::runtime::wasi::error::{Result, Stop};
use crate::runtime::wasi::guest::{Guest, Input, InputFrom, Out, Output, OutputFrom};

/// Where the first free address is kept.
const TOP: u32 = 0;

const EXHAUSTED: Stop = Stop::Trap("the result does not fit in memory");

impl List<u8> {
    pub fn input(self) -> Input {
        InputFrom::new(self.address).with_len(self.len)
    }

    pub fn output(self) -> Output {
        OutputFrom::new(self.address).with_len(self.len)
    }
}

impl String {
    pub fn input(self) -> Input {
        self.0.input()
    }
}

impl<T: Value> List<T> {
    /// The bytes of one element.
    fn bytes_at(self, position: u32) -> Result<List<u8>> {
        assert!(position < self.len);
        let len = T::LAYOUT.size as u32;
        let address = u64::from(self.address) + u64::from(position) * u64::from(len);
        let address = u32::try_from(address).map_err(|_| Stop::Trap("a list is out of bounds"))?;
        Ok(List { address, len, element: PhantomData })
    }
}

impl Host<'_> {
    pub fn element<T: Value>(&self, list: List<T>, position: u32) -> Result<T> {
        Ok(T::lift(Source::Memory(self.cx.memory.bytes(list.bytes_at(position)?.input())?))?)
    }

    pub fn set_element<T: Value>(&mut self, list: List<T>, position: u32, value: T) -> Result {
        value.lower(self.cx.memory.bytes_mut(list.bytes_at(position)?.output())?);
        Ok(())
    }

    /// Room for `len` elements, which holds whatever an earlier call left there.
    pub fn new_list<T: Value>(&mut self, len: u64) -> Result<List<T>> {
        let len = u32::try_from(len).map_err(|_| EXHAUSTED)?;
        Ok(List { address: self.allocate(T::LAYOUT, len)?, len, element: PhantomData })
    }

    /// Cuts the latest allocation short, and takes back the rest.
    pub fn shorten(&mut self, latest: List<u8>, len: usize) -> Result<List<u8>> {
        assert!(len <= latest.len as usize);
        self.cx.memory.write(Out::new(TOP), latest.address + len as u32)?;
        Ok(List { len: len as u32, ..latest })
    }

    pub fn new_bytes(&mut self, bytes: &[u8]) -> Result<List<u8>> {
        let list = self.new_list(bytes.len() as u64)?;
        self.cx.memory.room(list.output())?.put(bytes);
        Ok(list)
    }

    /// A string has to be Unicode, so each piece of `bytes` that is not UTF-8 becomes U+FFFD.
    pub fn new_string(&mut self, bytes: &[u8]) -> Result<String> {
        // Bytes need no alignment, so the pieces are adjacent.
        let mut whole = self.new_bytes(b"")?;
        for chunk in bytes.utf8_chunks() {
            whole.len += self.new_bytes(chunk.valid().as_bytes())?.len;
            if !chunk.invalid().is_empty() {
                whole.len += self.new_bytes("\u{fffd}".as_bytes())?.len;
            }
        }
        Ok(String(whole))
    }

    /// The name of a file, which would be of no use with anything replaced.
    pub fn new_name(&mut self, bytes: &[u8]) -> Result<String> {
        str::from_utf8(bytes).map_err(|_| Errno::ILSEQ)?;
        Ok(String(self.new_bytes(bytes)?))
    }

    /// The core value that stands for a function's result: its one flat value, or else its address.
    pub fn lower_result<T: Value>(&mut self, result: T) -> Result<Option<u64>, Stop> {
        match T::LAYOUT.flat_len {
            0 => Ok(None),
            1 => {
                let mut word = [0; 8];
                result.lower(&mut word);
                Ok(Some(u64::from_le_bytes(word)))
            }
            _ => {
                let (address, bytes) = self.room_for(T::LAYOUT)?;
                result.lower(bytes);
                Ok(Some(address.into()))
            }
        }
    }

    /// The address and the bytes of one new value.
    fn room_for(&mut self, value: Layout) -> Result<(u32, &mut [u8]), Stop> {
        let address = self.allocate(value, 1).conclude()?;
        let room = OutputFrom::new(address).with_len(value.size as u32);
        Ok((address, self.cx.memory.bytes_mut(room).conclude()?))
    }

    fn allocate(&mut self, element: Layout, len: u32) -> Result<u32> {
        let top: u32 = self.cx.memory.read_at(InputFrom::new(TOP).with_len(1), 0)?;
        let start = u64::from(top).next_multiple_of(element.alignment as u64);
        let end = u32::try_from(start + element.size as u64 * u64::from(len)).map_err(|_| EXHAUSTED)?;
        self.grow_to(end.into())?;
        self.cx.memory.write(Out::new(TOP), end)?;
        Ok(start as u32)
    }

    fn grow_to(&mut self, size: u64) -> Result {
        let memory = self.exchange.ok_or(EXHAUSTED)?;
        if size > memory.size() {
            let _upkeep = UPKEEP.lock();
            // SAFETY: the memory is reserved, and the lock keeps surveys away.
            unsafe {
                memory.grow((size - memory.size()).div_ceil(PAGE_SIZE)).ok_or(EXHAUSTED)?;
                self.cx.memory = Guest::new(self.exchange);
            }
        }
        Ok(())
    }
}
