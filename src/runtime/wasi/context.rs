//! Everything that a call can reach.

use super::Invocation;
use super::denials::Denials;
use super::descriptors::Descriptors;
use super::embedded::Node;
use super::guest::Guest;
use super::unconfined::Machine;

pub struct Context<'a> {
    pub memory: Guest,
    pub descriptors: Descriptors<'a>,
    pub invocation: &'a Invocation,
    pub files: &'a Files,
}

/// What resolving a path takes, besides the directory that it starts from.
pub struct Files {
    /// The root of the embedded files.
    pub embedded: Option<Node>,
    /// It is there only without a sandbox.
    pub machine: Option<Machine>,
    pub denials: Denials,
}
