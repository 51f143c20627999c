//! Random bytes. Those that need not be secure are the kernel's too.

pub use self::{get_random_bytes as get_insecure_random_bytes, get_random_u64 as get_insecure_random_u64};

use super::host::Host;
use crate::runtime::preview2::wit::List;
use crate::runtime::wasi::error::Result;
use crate::runtime::wasi::process::random_get;

pub fn get_random_bytes(host: &mut Host, len: u64) -> Result<List<u8>> {
    let bytes = host.new_list(len)?;
    random_get(&mut host.cx, bytes.output())?;
    Ok(bytes)
}

pub fn get_random_u64(host: &mut Host) -> Result<u64> {
    let bytes = get_random_bytes(host, size_of::<u64>() as u64)?;
    let bytes = host.cx.memory.bytes(bytes.input())?;
    Ok(u64::from_le_bytes(bytes.try_into().expect("it has the size that was asked for")))
}

pub fn insecure_seed(host: &mut Host) -> Result<(u64, u64)> {
    Ok((get_random_u64(host)?, get_random_u64(host)?))
}
