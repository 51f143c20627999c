//! A compiled module that is ready to be placed anywhere.

use rustc_hash::FxHashMap;

use super::interface::Interface;
use super::plan::{self, entry_point};
use crate::codegen::{Address, Image};
use crate::debug::{Sites, Source};
use crate::runtime::abi::Helper;

pub struct Package {
    pub interface: Interface,
    /// All of the image, its zeros included. It is empty if the module can have no instance.
    pub image: Vec<u8>,
    /// Where its data starts, on a page of its own.
    pub data_offset: u32,
    /// The words of the image that hold addresses.
    pub pointers: Vec<(u32, Pointee)>,
    /// A `Plan` and its lists. They need the alignment of a word.
    pub plan: Vec<u8>,
    /// The initial contents of its memories.
    pub contents: Vec<u8>,
    /// Whether instances would share any of those.
    pub maps_contents: bool,
}

#[derive(Clone, Copy)]
pub enum Pointee {
    Image(u32),
    Helper(Helper),
}

impl Package {
    pub fn new(mut interface: Interface, image: &Image, source: &Source, gc_stress: bool) -> Package {
        let placed: FxHashMap<_, _> = image.exports.iter().map(|export| (&export.name, export)).collect();
        for export in &mut interface.exports {
            let Some(placed) = placed.get(&export.name) else { continue };
            if let Some(call) = placed.call {
                export.target = entry_point(call);
            }
            if let Address::Instance(record) = placed.record {
                export.record = record;
            }
        }

        let mut bytes = vec![0; image.len as usize];
        bytes[..image.text.len()].copy_from_slice(&image.text);
        bytes[image.data_offset as usize..][..image.data.len()].copy_from_slice(&image.data);
        let mut pointers = vec![];
        for relocation in &image.relocations {
            let pointee = match relocation.target {
                Address::Image(offset) => Pointee::Image(offset),
                Address::Helper(helper) => Pointee::Helper(helper),
                other => unreachable!("{other:?} differs between instances"),
            };
            pointers.push((relocation.at, pointee));
        }
        let plan::Written { plan, contents, maps_contents } =
            plan::write(image, &interface, Sites::new(image, source).table(), gc_stress);
        Package {
            interface,
            image: bytes,
            data_offset: image.data_offset,
            pointers,
            plan,
            contents,
            maps_contents,
        }
    }

    /// For a module that has an [impossible import](Interface::impossible_import).
    pub fn without_code(interface: Interface) -> Package {
        Package {
            interface,
            image: vec![],
            data_offset: 0,
            pointers: vec![],
            plan: vec![],
            contents: vec![],
            maps_contents: false,
        }
    }
}
