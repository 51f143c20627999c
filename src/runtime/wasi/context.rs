//! Everything that a call can reach.

use super::descriptors::Descriptors;
use super::guest::Guest;
use super::invocation::Invocation;

pub struct Context<'a> {
    pub memory: Guest<'a>,
    pub descriptors: &'a mut Descriptors,
    pub invocation: &'a Invocation,
}
