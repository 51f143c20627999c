//! From the slots of a call to typed arguments.
//!
//! Each role of the table decodes to a type of `guest` that allows the role's access and no other. So a
//! function that disagrees with its row, in its signature or in its effects on memory, does not compile.

use super::error::Result;
use super::guest::{Gather, Input, InputFrom, Out, Output, OutputFrom, Scatter};
use crate::runtime::abi::Slot;

/// The arguments that a function has yet to take.
pub struct Arguments(*const Slot);

impl Arguments {
    /// # Safety
    /// No more slots are taken than there are at `slots`.
    pub unsafe fn new(slots: *const Slot) -> Arguments {
        Arguments(slots)
    }

    pub fn take<R: Raw>(&mut self) -> R {
        R::take(self)
    }
}

/// The raw forms of arguments. There is one for each `imports::Role`, under the same name.
pub mod raw {
    pub use super::super::guest::{Gather, Input, Output, Scatter};

    pub type I32 = u32;
    pub type I64 = u64;
    pub struct Out<const SIZE: usize>(pub u32);
    pub struct InputFrom(pub u32);
    pub struct OutputFrom(pub u32);
}

pub trait Raw {
    fn take(arguments: &mut Arguments) -> Self;
}

impl Raw for raw::I64 {
    fn take(arguments: &mut Arguments) -> Self {
        // SAFETY: the caller of `Arguments::new` vouched for every slot that is taken.
        let value = unsafe { arguments.0.cast::<u64>().read() };
        arguments.0 = arguments.0.wrapping_add(1);
        value
    }
}

impl Raw for raw::I32 {
    fn take(arguments: &mut Arguments) -> Self {
        arguments.take::<raw::I64>() as u32
    }
}

impl<const SIZE: usize> Raw for raw::Out<SIZE> {
    fn take(arguments: &mut Arguments) -> Self {
        raw::Out(arguments.take())
    }
}

impl Raw for raw::InputFrom {
    fn take(arguments: &mut Arguments) -> Self {
        raw::InputFrom(arguments.take())
    }
}

impl Raw for raw::OutputFrom {
    fn take(arguments: &mut Arguments) -> Self {
        raw::OutputFrom(arguments.take())
    }
}

impl<T> Raw for Input<T> {
    fn take(arguments: &mut Arguments) -> Self {
        InputFrom::new(arguments.take()).with_len(arguments.take())
    }
}

impl Raw for Output {
    fn take(arguments: &mut Arguments) -> Self {
        OutputFrom::new(arguments.take()).with_len(arguments.take())
    }
}

impl Raw for Gather {
    fn take(arguments: &mut Arguments) -> Self {
        Gather(arguments.take())
    }
}

impl Raw for Scatter {
    fn take(arguments: &mut Arguments) -> Self {
        Scatter(arguments.take())
    }
}

/// The typed form of an argument whose raw form is `R`.
pub trait Argument<R>: Sized {
    fn decode(raw: R) -> Result<Self>;
}

impl<R: Raw> Argument<R> for R {
    fn decode(raw: R) -> Result<Self> {
        Ok(raw)
    }
}

impl<T, const SIZE: usize> Argument<raw::Out<SIZE>> for Out<T> {
    fn decode(raw::Out(address): raw::Out<SIZE>) -> Result<Self> {
        const { assert!(size_of::<T>() == SIZE, "the table gives this result another size") };
        Ok(Out::new(address))
    }
}

impl<T> Argument<raw::InputFrom> for InputFrom<T> {
    fn decode(raw::InputFrom(address): raw::InputFrom) -> Result<Self> {
        Ok(InputFrom::new(address))
    }
}

impl<T> Argument<raw::OutputFrom> for OutputFrom<T> {
    fn decode(raw::OutputFrom(address): raw::OutputFrom) -> Result<Self> {
        Ok(OutputFrom::new(address))
    }
}
