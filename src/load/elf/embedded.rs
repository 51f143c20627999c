//! Laying out the embedded files: their names, their contents, and the index through which the stub finds them.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::file::Segment;
use crate::runtime::manifest::{self, EmbeddedKind, List};

/// What is embedded at each path. A path starts with `/` or `.`, and every directory below those that leads
/// to it is listed too.
pub type Tree = BTreeMap<PathBuf, Embedded>;

/// The cases of [`EmbeddedKind`].
pub enum Embedded {
    File(Vec<u8>),
    Folder,
    Ancestor,
}

/// The directories that are their own parents, in the order that the stub expects.
const TOPS: [&str; 2] = ["/", "."];

/// Writes the names and the contents, and returns the index.
pub fn write(to: &mut Segment, tree: &Tree) -> Vec<manifest::Embedded> {
    if tree.is_empty() {
        return vec![];
    }
    // The tree is sorted by path. Sorting that by depth, stably, brings each directory's children together.
    let mut entries: Vec<_> = TOPS.iter().map(|top| (Path::new(top), &Embedded::Ancestor)).collect();
    entries.extend(tree.iter().map(|(path, embedded)| (&**path, embedded)));
    entries.sort_by_cached_key(|(path, _)| path.components().count());

    let mut index: Vec<manifest::Embedded> = vec![];
    let mut positions = FxHashMap::default();
    for (position, &(path, embedded)) in (0..).zip(&entries) {
        positions.insert(path, position);
        let mut parent = position;
        if let Some(&found) = path.parent().and_then(|directory| positions.get(directory)) {
            parent = found;
            let directory = &mut index[parent as usize];
            if directory.child_count == 0 {
                directory.first_child = position;
            }
            directory.child_count += 1;
        }
        let kind = match embedded {
            Embedded::File(_) => EmbeddedKind::File,
            Embedded::Folder => EmbeddedKind::Folder,
            Embedded::Ancestor => EmbeddedKind::Ancestor,
        };
        let name = append(to, path.file_name().unwrap_or_default().as_bytes());
        let contents = append(to, &[]);
        index.push(manifest::Embedded { name, contents, parent, first_child: 0, child_count: 0, kind });
    }
    // The contents come after all the names, so that a search touches few pages.
    for (record, (_, embedded)) in index.iter_mut().zip(entries) {
        if let Embedded::File(contents) = embedded {
            record.contents = append(to, contents);
        }
    }
    index
}

fn append(to: &mut Segment, bytes: &[u8]) -> List<u8> {
    List::new(to.append(bytes, 1), bytes.len())
}
