//! The calls that hand over arguments and environment variables.

use super::context::Context;
use super::error::Result;
use super::guest::{Guest, Out, OutputFrom};

pub fn args_sizes_get(cx: &mut Context, count: Out<u32>, size: Out<u32>) -> Result {
    Sizes::of(cx.invocation.arguments()).write(&mut cx.memory, count, size)
}

pub fn args_get(cx: &mut Context, pointers: OutputFrom<u32>, buffer: OutputFrom<u8>) -> Result {
    write_strings(&mut cx.memory, cx.invocation.arguments(), pointers, buffer)
}

pub fn environ_sizes_get(cx: &mut Context, count: Out<u32>, size: Out<u32>) -> Result {
    Sizes::of(cx.invocation.variables()).write(&mut cx.memory, count, size)
}

pub fn environ_get(cx: &mut Context, pointers: OutputFrom<u32>, buffer: OutputFrom<u8>) -> Result {
    write_strings(&mut cx.memory, cx.invocation.variables(), pointers, buffer)
}

struct Sizes {
    strings: u32,
    /// With a NUL after each string.
    bytes: u32,
}

impl Sizes {
    fn of(strings: impl Iterator<Item = &'static [u8]>) -> Sizes {
        let mut sizes = Sizes { strings: 0, bytes: 0 };
        for string in strings {
            sizes.strings += 1;
            sizes.bytes += string.len() as u32 + 1;
        }
        sizes
    }

    fn write(self, memory: &mut Guest, strings_out: Out<u32>, bytes_out: Out<u32>) -> Result {
        memory.write(strings_out, self.strings)?;
        memory.write(bytes_out, self.bytes)
    }
}

fn write_strings(
    memory: &mut Guest,
    strings: impl Iterator<Item = &'static [u8]> + Clone,
    pointers: OutputFrom<u32>,
    buffer: OutputFrom<u8>,
) -> Result {
    let sizes = Sizes::of(strings.clone());
    let pointers = pointers.with_len(sizes.strings);
    let buffer = buffer.with_len(sizes.bytes);
    let mut start = 0;
    for (position, string) in strings.enumerate() {
        let mut room = memory.room(buffer)?;
        room.skip(start);
        room.put(string);
        room.put(&[0]);
        memory.write_at(pointers, position, buffer.address() + start as u32)?;
        start += string.len() + 1;
    }
    Ok(())
}

/// The first part of `NAME=VALUE`.
pub fn name(definition: &[u8]) -> &[u8] {
    definition.split(|&byte| byte == b'=').next().unwrap_or(definition)
}

pub fn value(definition: &[u8]) -> &[u8] {
    definition.get(name(definition).len() + 1..).unwrap_or_default()
}
