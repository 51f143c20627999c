//! TCP, UDP and the lookup of names.
//!
//! The sandbox rests on one function, `network::ensure_granted`. Without the grant no socket is ever made, so the
//! other calls have nothing to work on.

mod address;
pub mod incoming;
pub mod lookup;
pub mod network;
pub mod outgoing;
mod socket;
pub mod tcp;
pub mod udp;
