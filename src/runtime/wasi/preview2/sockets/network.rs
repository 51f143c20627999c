//! The grant of the network.

use core::sync::atomic::{AtomicBool, Ordering};

use super::super::host::Host;
use super::super::outcome::NetworkResult;
use crate::runtime::preview2::Network;
use crate::runtime::preview2::types::NetworkError;
use crate::runtime::preview2::wit::Own;
use crate::runtime::wasi::error::Result;

static WAS_DENIED: AtomicBool = AtomicBool::new(false);

/// The call cannot fail, so the handle itself grants nothing.
pub fn instance_network(host: &mut Host) -> Result<Own<Network>> {
    Ok(host.objects.insert(())?)
}

pub fn ensure_granted(host: &Host) -> NetworkResult {
    if host.cx.invocation.manifest.grants.network == 0 {
        WAS_DENIED.store(true, Ordering::Relaxed);
        return Err(NetworkError::AccessDenied.into());
    }
    Ok(())
}

/// Whether any call has failed for want of the grant.
pub fn was_denied() -> bool {
    WAS_DENIED.load(Ordering::Relaxed)
}
