//! The calls that hand over arguments and environment variables.

use super::context::Context;
use super::error::Result;
use super::guest::{Guest, Ptr};

pub fn args_sizes_get(cx: &mut Context, count: Ptr<u32>, size: Ptr<u32>) -> Result {
    write_sizes(&mut cx.memory, cx.invocation.arguments(), count, size)
}

pub fn args_get(cx: &mut Context, pointers: Ptr<u32>, buffer: Ptr<u8>) -> Result {
    write_strings(&mut cx.memory, cx.invocation.arguments(), pointers, buffer)
}

pub fn environ_sizes_get(cx: &mut Context, count: Ptr<u32>, size: Ptr<u32>) -> Result {
    write_sizes(&mut cx.memory, cx.invocation.variables(), count, size)
}

pub fn environ_get(cx: &mut Context, pointers: Ptr<u32>, buffer: Ptr<u8>) -> Result {
    write_strings(&mut cx.memory, cx.invocation.variables(), pointers, buffer)
}

/// How many strings there are, and their size with a NUL after each.
fn sizes(strings: impl Iterator<Item = &'static [u8]>) -> (u32, u32) {
    strings.fold((0, 0), |(count, size), string| (count + 1, size + string.len() as u32 + 1))
}

fn write_sizes(
    memory: &mut Guest,
    strings: impl Iterator<Item = &'static [u8]>,
    count_out: Ptr<u32>,
    size_out: Ptr<u32>,
) -> Result {
    let (count, size) = sizes(strings);
    memory.write(count_out, count)?;
    memory.write(size_out, size)
}

fn write_strings(
    memory: &mut Guest,
    strings: impl Iterator<Item = &'static [u8]> + Clone,
    pointers: Ptr<u32>,
    buffer: Ptr<u8>,
) -> Result {
    let (count, size) = sizes(strings.clone());
    let mut offset = 0;
    for (position, string) in strings.enumerate() {
        let terminated = &mut memory.slice_mut(buffer.array(size))?[offset..=offset + string.len()];
        terminated[..string.len()].copy_from_slice(string);
        terminated[string.len()] = 0;
        memory.slice_mut(pointers.array(count))?[position] = buffer.address() + offset as u32;
        offset += string.len() + 1;
    }
    Ok(())
}
