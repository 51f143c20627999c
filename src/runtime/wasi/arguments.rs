//! From the slots of a call to typed arguments. A function that disagrees with its row of the table
//! does not compile.

use super::super::abi::Slot;
use super::error::Result;
use super::guest::{self, Ptr};

/// The arguments that a function has yet to take.
pub struct Arguments(*const Slot);

impl Arguments {
    /// # Safety
    /// No more slots are taken than there are at `slots`.
    pub unsafe fn new(slots: *const Slot) -> Arguments {
        Arguments(slots)
    }

    pub fn take<P: Param>(&mut self) -> P {
        P::from_slots(|| {
            // SAFETY: the caller of `new` vouched for every slot that is taken.
            let slot = unsafe { self.0.cast::<u64>().read() };
            self.0 = self.0.wrapping_add(1);
            slot
        })
    }
}

/// The raw form of an argument. There is one for each `imports::Role`, under the same name.
pub trait Param {
    fn from_slots(next: impl FnMut() -> u64) -> Self;
}

pub type I32 = u32;
pub type I64 = u64;
pub type Array = (u32, u32);
pub type Out<const SIZE: usize> = u32;
pub type Input = Array;
pub type Output = Array;
pub type InputFrom = u32;
pub type OutputFrom = u32;
pub type Gather = Array;
pub type Scatter = Array;

impl Param for I32 {
    fn from_slots(mut next: impl FnMut() -> u64) -> Self {
        next() as u32
    }
}

impl Param for I64 {
    fn from_slots(mut next: impl FnMut() -> u64) -> Self {
        next()
    }
}

impl Param for Array {
    fn from_slots(mut next: impl FnMut() -> u64) -> Self {
        (next() as u32, next() as u32)
    }
}

/// The typed form of an argument that is passed as a `P`.
pub trait Argument<P>: Sized {
    fn decode(raw: P) -> Result<Self>;
}

impl<P: Param> Argument<P> for P {
    fn decode(raw: P) -> Result<Self> {
        Ok(raw)
    }
}

impl<T> Argument<I32> for Ptr<T> {
    fn decode(address: u32) -> Result<Self> {
        Ok(Ptr::new(address))
    }
}

impl<T> Argument<Array> for guest::Array<T> {
    fn decode((address, len): Array) -> Result<Self> {
        Ok(Ptr::new(address).array(len))
    }
}
