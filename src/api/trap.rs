//! How running a module fails.

use std::{error, fmt};

use super::Error;
use crate::load::hosted::Halted;
use crate::load::instance::Trapped;
use crate::runtime::abi;
use crate::runtime::hosted::Stop;

impl Error {
    /// The trap, if the module's code ran into one.
    pub fn trap(&self) -> Option<Trap> {
        match self.0.downcast_ref() {
            Some(Halted { stop: Stop::Interrupted, .. }) => return Some(Trap::Interrupted),
            Some(Halted { stop: Stop::BadPointer { .. }, .. }) => return Some(Trap::MemoryOutOfBounds),
            _ => {}
        }
        Some(match self.0.downcast_ref::<Trapped>()?.trap {
            abi::Trap::Unreachable => Trap::Unreachable,
            abi::Trap::MemoryOutOfBounds => Trap::MemoryOutOfBounds,
            abi::Trap::TableOutOfBounds | abi::Trap::UndefinedElement => Trap::TableOutOfBounds,
            abi::Trap::UninitializedElement => Trap::UninitializedElement,
            abi::Trap::IndirectCallTypeMismatch => Trap::IndirectCallTypeMismatch,
            abi::Trap::DivideByZero => Trap::DivideByZero,
            abi::Trap::IntegerOverflow => Trap::IntegerOverflow,
            abi::Trap::InvalidConversion => Trap::InvalidConversion,
            abi::Trap::StackExhausted => Trap::StackExhausted,
            abi::Trap::UncaughtException => Trap::UncaughtException,
            abi::Trap::NullFunction | abi::Trap::NullReference | abi::Trap::NullException => {
                Trap::NullReference
            }
            abi::Trap::UnalignedAtomic => Trap::UnalignedAtomic,
            abi::Trap::UnsharedWait | abi::Trap::EndlessWait => Trap::InvalidWait,
            abi::Trap::HeapExhausted => Trap::HeapExhausted,
            abi::Trap::ArrayOutOfBounds => Trap::ArrayOutOfBounds,
            abi::Trap::CastFailure => Trap::CastFailure,
            abi::Trap::Host => return None,
        })
    }

    /// The error that a host function returned, if that is what ended the call.
    pub fn host_error(&self) -> Option<&(dyn error::Error + Send + Sync + 'static)> {
        self.0.downcast_ref().map(|HostError { error, .. }| &**error)
    }

    /// The code that a plug-in passed to WASI's `proc_exit`, if that is what ended the call. It may be zero.
    pub fn exit_code(&self) -> Option<u32> {
        if let Halted { stop: Stop::Exit(code), .. } = self.0.downcast_ref()? { Some(*code) } else { None }
    }

    /// The innermost functions of the module that were running when a call ended, from the inside out. Each reads like
    /// `ratio at stats.c:12`, or without DWARF like `ratio at 0x4f`. It is empty if no code was running.
    pub fn backtrace(&self) -> &[String] {
        if let Some(Trapped { backtrace, .. }) = self.0.downcast_ref() {
            backtrace
        } else if let Some(Halted { backtrace, .. }) = self.0.downcast_ref() {
            backtrace
        } else if let Some(HostError { backtrace, .. }) = self.0.downcast_ref() {
            backtrace
        } else {
            &[]
        }
    }
}

/// What a host function returned, on its way through the store.
#[derive(Debug)]
pub struct HostError {
    pub error: Box<dyn error::Error + Send + Sync>,
    pub backtrace: Vec<String>,
}

impl fmt::Display for HostError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl error::Error for HostError {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        self.error.source()
    }
}

/// A reason for which WebAssembly code stops. See [`Error::trap`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Trap {
    /// The `unreachable` instruction ran.
    Unreachable,
    /// An access went past the end of a memory or a data segment.
    MemoryOutOfBounds,
    /// An access or an indirect call went past the end of a table or an element segment.
    TableOutOfBounds,
    /// An indirect call found null in its table.
    UninitializedElement,
    /// An indirect call found a function of another type.
    IndirectCallTypeMismatch,
    /// An integer was divided by zero.
    DivideByZero,
    /// A quotient or a truncated float does not fit its integer type.
    IntegerOverflow,
    /// A NaN was truncated to an integer.
    InvalidConversion,
    /// A reference was null where it must not be.
    NullReference,
    /// An atomic access was not aligned to its size.
    UnalignedAtomic,
    /// A wait was on a memory that is not shared, or could never have ended.
    InvalidWait,
    /// An exception left the function that the host called.
    UncaughtException,
    /// Calls were nested too deeply.
    StackExhausted,
    /// There is no room for another object, such as an exception.
    HeapExhausted,
    /// An index was past the end of an array.
    ArrayOutOfBounds,
    /// A reference did not have the type that it was cast to.
    CastFailure,
    /// The plug-in has been [interrupted](crate::Interrupt).
    Interrupted,
}
