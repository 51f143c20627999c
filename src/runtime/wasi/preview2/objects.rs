//! The table of resources. A rep is a position in it.
//!
//! An object may have a parent that it works through, as a pollable has a stream and that has a socket. A component
//! may drop them in any order, so a parent lives on until its last child has gone.

use core::marker::PhantomData;
use core::mem::{self, ManuallyDrop};

use super::state::{Addresses, ByteStream, Cause, DatagramStream, Event, File, Listing, Tcp, Udp};
use crate::runtime::preview2::wit::{Borrow, Own};
use crate::runtime::preview2::*;
use crate::runtime::wasi::error::Stop;
use crate::runtime::wasi::list::List;

/// The most objects that can exist at once.
const CAPACITY: usize = 1 << 20;

const UNKNOWN: Stop = Stop::Trap("there is no such resource");
const TOO_MANY: Stop = Stop::Trap("there are too many resources");

/// A resource, with what is kept for it.
pub trait Stored: Sized {
    type State;

    fn wrap(state: Self::State) -> Object;
    fn unwrap(object: &Object) -> Option<&Self::State>;
}

macro_rules! objects {
    ($($resource:ident($state:ty),)*) => {
        pub enum Object {
            Vacant { next: Option<u32> },
            $($resource($state),)*
        }

        $(impl Stored for $resource {
            type State = $state;

            fn wrap(state: $state) -> Object {
                Object::$resource(state)
            }

            fn unwrap(object: &Object) -> Option<&$state> {
                if let Object::$resource(state) = object { Some(state) } else { None }
            }
        })*
    };
}

objects! {
    Error(Cause),
    Pollable(Event),
    InputStream(ByteStream),
    OutputStream(ByteStream),
    TerminalInput(()),
    TerminalOutput(()),
    Descriptor(File),
    DirectoryEntryStream(Listing),
    Network(()),
    ResolveAddressStream(Addresses),
    TcpSocket(Tcp),
    UdpSocket(Udp),
    IncomingDatagramStream(DatagramStream),
    OutgoingDatagramStream(DatagramStream),
}

struct Entry {
    object: ManuallyDrop<Object>,
    parent: Option<u32>,
    children: u32,
    /// Whether the component has yet to drop it.
    is_owned: bool,
}

pub struct Objects {
    entries: List<Entry, 32>,
    first_vacant: Option<u32>,
}

impl Objects {
    pub const fn new() -> Objects {
        Objects { entries: List::new(), first_vacant: None }
    }

    pub fn get<R: Stored>(&self, Borrow(rep, _): Borrow<R>) -> Result<&R::State, Stop> {
        self.object(rep).and_then(R::unwrap).ok_or(UNKNOWN)
    }

    /// Nearly every function calls it, and a copy in each would take much room.
    #[inline(never)]
    fn object(&self, rep: u32) -> Option<&Object> {
        Some(&self.entries.get(rep as usize)?.object)
    }

    pub fn insert<R: Stored>(&mut self, state: R::State) -> Result<Own<R>, Stop> {
        Ok(Own(self.insert_object(R::wrap(state), None)?, PhantomData))
    }

    pub fn insert_child<R: Stored, P: Stored>(
        &mut self,
        parent: Borrow<P>,
        state: R::State,
    ) -> Result<Own<R>, Stop> {
        self.get(parent)?;
        Ok(Own(self.insert_object(R::wrap(state), Some(parent.0))?, PhantomData))
    }

    /// Ends the component's ownership. `finalize` sees each object that ceases to exist.
    pub fn release<R: Stored>(&mut self, own: Own<R>, finalize: &mut dyn FnMut(&Object)) -> Result<(), Stop> {
        self.get(own.borrow())?;
        self.release_rep(own.0, finalize)
    }

    fn insert_object(&mut self, object: Object, parent: Option<u32>) -> Result<u32, Stop> {
        let entry = Entry { object: ManuallyDrop::new(object), parent, children: 0, is_owned: true };
        if let Some(parent) = parent {
            self.entries[parent as usize].children += 1;
        }
        if let Some(rep) = self.first_vacant {
            let vacant = mem::replace(&mut self.entries[rep as usize], entry);
            let Object::Vacant { next } = *vacant.object else {
                unreachable!("the list holds only vacancies")
            };
            self.first_vacant = next;
            return Ok(rep);
        }
        if self.entries.len() == CAPACITY || self.entries.push(entry).is_err() {
            return Err(TOO_MANY);
        }
        Ok(self.entries.len() as u32 - 1)
    }

    fn release_rep(&mut self, mut rep: u32, finalize: &mut dyn FnMut(&Object)) -> Result<(), Stop> {
        if !mem::take(&mut self.entries[rep as usize].is_owned) {
            return Err(UNKNOWN);
        }
        loop {
            let entry = &mut self.entries[rep as usize];
            if entry.is_owned || entry.children > 0 {
                return Ok(());
            }
            let next = self.first_vacant.replace(rep);
            finalize(&mem::replace(&mut *entry.object, Object::Vacant { next }));
            let Some(parent) = entry.parent else { return Ok(()) };
            self.entries[parent as usize].children -= 1;
            rep = parent;
        }
    }
}

impl<R> Own<R> {
    pub fn borrow(&self) -> Borrow<R> {
        Borrow(self.0, PhantomData)
    }
}
