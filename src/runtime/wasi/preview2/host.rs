//! Everything that a call of WASI 0.2 can reach.

use super::objects::{Object, Objects, Stored};
use crate::runtime::abi::Memory;
use crate::runtime::preview2::wit::Own;
use crate::runtime::wasi::context::Context;
use crate::runtime::wasi::error::Result;

pub struct Host<'a> {
    pub cx: Context<'a>,
    /// The memory behind `cx.memory`. It is reserved.
    pub exchange: Option<&'a Memory>,
    pub objects: &'a mut Objects,
}

/// The destructor of every resource.
pub fn drop_resource<R: Stored>(host: &mut Host, resource: Own<R>) -> Result {
    let descriptors = &mut host.cx.descriptors;
    Ok(host.objects.release(resource, &mut |object| {
        if let Object::Descriptor(file) = object
            && !file.is_granted
        {
            descriptors.close(file.fd).expect("the number is the object's own");
        }
    })?)
}
