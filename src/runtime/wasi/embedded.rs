//! The files that travel in the executable. They are read where they lie, so none costs anything at start-up.

use rustix::fs::{FileType, SeekFrom};
use rustix::io::{Errno, Result};

use super::lexical::{components, is_absolute};
use super::scope::HAS_PATHS;
use super::types::FdFlags;
use crate::runtime::lock::Lock;
use crate::runtime::manifest::{Embedded, EmbeddedKind};

/// A file or a directory in the index.
#[derive(Clone, Copy)]
pub struct Node {
    index: &'static [Embedded],
    position: u32,
}

/// Where a path leads.
pub enum Lookup {
    Found(Node),
    /// Into an embedded folder, but to nothing there.
    Missing(Errno),
    /// Away from all that is embedded.
    Elsewhere,
}

impl Node {
    /// One of the two nodes that have no parent, unless nothing is embedded.
    pub fn top(index: &'static [Embedded], position: u32) -> Option<Node> {
        if HAS_PATHS && !index.is_empty() { Some(Node { index, position }) } else { None }
    }

    /// Follows `path` from this directory, which hides nothing whatever its kind: a grant may lie behind it.
    pub fn lookup(self, path: &[u8]) -> Lookup {
        let mut node = if is_absolute(path) { self.at(Embedded::ROOT) } else { self };
        for name in components(path) {
            if node.is_file() {
                return Lookup::Missing(Errno::NOTDIR);
            }
            node = match node.child(name) {
                Some(child) => child,
                None if name == b".." && node.parent() != node => node.parent(),
                None if node.hides_the_host() && node != self => return Lookup::Missing(Errno::NOENT),
                None => return Lookup::Elsewhere,
            };
        }
        if node.is_file() && (path.ends_with(b"/") || path.ends_with(b"/.")) {
            return Lookup::Missing(Errno::NOTDIR);
        }
        Lookup::Found(node)
    }

    pub fn child(self, name: &[u8]) -> Option<Node> {
        let Embedded { first_child, child_count, .. } = *self.record();
        let children = &self.index[first_child as usize..][..child_count as usize];
        let number = children.binary_search_by(|child| (*child.name).cmp(name)).ok()?;
        Some(self.nth_child(number as u32))
    }

    pub fn child_count(self) -> u32 {
        self.record().child_count
    }

    pub fn nth_child(self, number: u32) -> Node {
        self.at(self.record().first_child + number)
    }

    pub fn parent(self) -> Node {
        self.at(self.record().parent)
    }

    pub fn name(self) -> &'static [u8] {
        &self.record().name
    }

    pub fn contents(self) -> &'static [u8] {
        &self.record().contents
    }

    /// C libraries skip an entry whose number is 0.
    pub fn inode(self) -> u64 {
        u64::from(self.position) + 1
    }

    pub fn is_file(self) -> bool {
        self.record().kind == EmbeddedKind::File
    }

    pub fn file_type(self) -> FileType {
        if self.is_file() { FileType::RegularFile } else { FileType::Directory }
    }

    /// Whether it stands in place of what the host has at the same path.
    pub fn hides_the_host(self) -> bool {
        self.record().kind != EmbeddedKind::Ancestor
    }

    fn at(self, position: u32) -> Node {
        Node { position, ..self }
    }

    fn record(self) -> &'static Embedded {
        &self.index[self.position as usize]
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Node) -> bool {
        self.position == other.position
    }
}

/// The module's hold on a node.
pub struct OpenNode {
    pub node: Node,
    pub flags: Lock<FdFlags>,
    /// Whether it is the root, as handed to the module at start-up.
    pub is_granted: bool,
    pub position: Lock<u64>,
}

impl OpenNode {
    pub fn new(node: Node, flags: FdFlags) -> OpenNode {
        OpenNode { node, flags: Lock::new(flags), is_granted: false, position: Lock::new(0) }
    }

    /// The file's contents from `offset` on.
    pub fn bytes_from(&self, offset: u64) -> Result<&'static [u8]> {
        if !self.node.is_file() {
            return Err(Errno::ISDIR);
        }
        if offset.cast_signed() < 0 {
            return Err(Errno::INVAL);
        }
        Ok(self.node.contents().get(offset as usize..).unwrap_or_default())
    }

    pub fn seek(&self, target: SeekFrom) -> Result<u64> {
        if !self.node.is_file() {
            return Err(Errno::BADF);
        }
        let mut current = self.position.lock();
        let (origin, offset) = match target {
            SeekFrom::Start(offset) => (0, offset.cast_signed()),
            SeekFrom::Current(offset) => (current.cast_signed(), offset),
            SeekFrom::End(offset) => (self.node.contents().len() as i64, offset),
            _ => return Err(Errno::INVAL),
        };
        match origin.checked_add(offset) {
            Some(position @ 0..) => *current = position.cast_unsigned(),
            _ => return Err(Errno::INVAL),
        }
        Ok(*current)
    }
}
