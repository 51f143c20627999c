//! The traps of the canonical ABI.
//!
//! Each is a call of an imported function that does not return, so programs that are no components pay nothing
//! for them. The import's name is the message.

use crate::runtime::imports::CANONICAL_TRAPS;

macro_rules! traps {
    ($($name:ident $message:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Trap { $($name),* }

        impl Trap {
            pub fn message(self) -> &'static str {
                match self { $(Trap::$name => $message),* }
            }

            /// The trap that the import `module.name` raises.
            pub fn of_import(module: &str, name: &str) -> Option<Trap> {
                match (module, name) {
                    $((CANONICAL_TRAPS, $message) => Some(Trap::$name),)*
                    _ => None,
                }
            }
        }
    };
}

traps! {
    OutOfBounds "pointer or length out of bounds",
    Unaligned "unaligned pointer",
    InvalidChar "invalid `char` bit pattern",
    InvalidDiscriminant "invalid variant discriminant",
    InvalidUtf8 "invalid utf-8",
    InvalidUtf16 "invalid utf-16",
    UnknownHandle "unknown handle index",
    WrongHandleType "handle used with the wrong type",
    NotOwned "cannot give away a borrowed handle",
    StillLent "cannot remove owned resource while borrowed",
    BorrowsRemain "borrow handles still remain at the end of the call",
    CannotLeave "cannot leave component instance",
    CannotEnter "cannot enter component instance",
    UncaughtException "uncaught exception",
    OutOfMemory "out of memory",
}
