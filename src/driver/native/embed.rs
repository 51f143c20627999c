//! Reading the files that are to travel in an executable.

use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use walkdir::WalkDir;

use super::options::{Embed, Options};
use crate::load::elf::{Embedded, Tree};

const MAX_ENTRIES: usize = 1_000_000;
const MAX_BYTES: u64 = 2 << 30;

/// Reads all that `options` embeds. Symbolic links are followed, so the tree has none.
pub fn read(options: &Options) -> Result<Tree> {
    let output = options.output.as_ref().and_then(|path| fs::metadata(path).ok());
    let mut survey = Survey { tree: Tree::new(), sources: vec![], entries: 0, bytes: 0, output };
    for embed in &options.embeds {
        let context = || format!("cannot embed {}", embed.host.display());
        survey.add(embed, options.grants.unconfined).with_context(context)?;
    }
    // Nothing is read until all is known to be within the limits.
    let mut room = MAX_BYTES;
    for Source { host, guest } in survey.sources {
        let contents = read_file(&host, room).with_context(|| format!("cannot embed {}", host.display()))?;
        room -= contents.len() as u64;
        survey.tree.insert(guest, Embedded::File(contents));
    }
    hide_beneath_folders(&mut survey.tree);
    Ok(survey.tree)
}

/// The tree while its files are still empty.
struct Survey {
    tree: Tree,
    sources: Vec<Source>,
    entries: usize,
    bytes: u64,
    output: Option<Metadata>,
}

struct Source {
    host: PathBuf,
    guest: PathBuf,
}

impl Survey {
    fn add(&mut self, embed: &Embed, is_unconfined: bool) -> Result<()> {
        let mut place = place(&embed.guest, is_unconfined)?;
        let metadata = fs::metadata(&embed.host)?;
        ensure!(!self.is_output(&metadata), "it is the output: name another with `-o`");
        // As with `cp`, a file goes into what is spelled as a directory.
        if !metadata.is_dir() && (is_top(&place) || embed.guest.as_os_str().as_bytes().ends_with(b"/")) {
            place.extend(embed.host.file_name());
        }
        for ancestor in place.ancestors().skip(1) {
            self.insert(ancestor, Embedded::Ancestor)?;
        }
        // Sorted, so that the same error comes first each time.
        for entry in WalkDir::new(&embed.host).follow_links(true).sort_by_file_name() {
            let entry = entry.map_err(|error| anyhow!("{error}"))?;
            let mut guest = place.clone();
            guest.extend(entry.path().strip_prefix(&embed.host)?);
            self.add_entry(entry.path(), &entry.metadata()?, guest)?;
        }
        Ok(())
    }

    fn add_entry(&mut self, host: &Path, metadata: &Metadata, guest: PathBuf) -> Result<()> {
        self.entries += 1;
        ensure!(self.entries <= MAX_ENTRIES, "an executable holds at most {MAX_ENTRIES} files and folders");
        if metadata.is_dir() {
            return self.insert(&guest, Embedded::Folder);
        }
        ensure!(metadata.is_file(), "{} is neither a regular file nor a folder", host.display());
        // Else each build of `--embed . -o app` would hold the one before.
        if self.is_output(metadata) {
            return Ok(());
        }
        self.bytes += metadata.len();
        check_size(self.bytes, MAX_BYTES)?;
        self.insert(&guest, Embedded::File(vec![]))?;
        self.sources.push(Source { host: host.into(), guest });
        Ok(())
    }

    /// Directories at the same path merge.
    fn insert(&mut self, path: &Path, new: Embedded) -> Result<()> {
        if is_top(path) {
            return Ok(());
        }
        match (self.tree.get(path), &new) {
            (Some(Embedded::File(_)), _) | (Some(_), Embedded::File(_)) => {
                bail!("something else is embedded at {}", path.display())
            }
            (Some(Embedded::Folder), _) => {}
            _ => _ = self.tree.insert(path.into(), new),
        }
        Ok(())
    }

    fn is_output(&self, file: &Metadata) -> bool {
        self.output.as_ref().is_some_and(|output| output.dev() == file.dev() && output.ino() == file.ino())
    }
}

/// The path in the tree of what the module knows as `guest`. In a sandbox the working directory is the root.
fn place(guest: &Path, is_unconfined: bool) -> Result<PathBuf> {
    ensure!(!guest.as_os_str().as_bytes().contains(&0), "the program's name for it holds a zero byte");
    let mut place = PathBuf::from(if is_unconfined && guest.is_relative() { "." } else { "/" });
    for component in guest.components() {
        match component {
            Component::Normal(name) => place.push(name),
            Component::ParentDir => bail!("the program's name for it cannot hold `..`: add `::GUEST`"),
            _ => {}
        }
    }
    Ok(place)
}

fn is_top(path: &Path) -> bool {
    path.file_name().is_none()
}

/// A file may hold more than its size says, as those in `/proc` do.
fn read_file(path: &Path, room: u64) -> Result<Vec<u8>> {
    let file = File::open(path)?;
    let mut contents = Vec::with_capacity(file.metadata()?.len().min(room) as usize);
    file.take(room + 1).read_to_end(&mut contents)?;
    check_size(contents.len() as u64, room)?;
    Ok(contents)
}

fn check_size(bytes: u64, room: u64) -> Result<()> {
    ensure!(bytes <= room, "an executable holds at most {} GiB of files", MAX_BYTES >> 30);
    Ok(())
}

/// Makes a folder of each directory within one, since nothing of the host's shows there.
fn hide_beneath_folders(tree: &mut Tree) {
    let mut hidden = vec![];
    for (path, embedded) in tree.iter() {
        let is_folder = |above| matches!(tree.get(above), Some(Embedded::Folder));
        if matches!(embedded, Embedded::Ancestor) && path.ancestors().any(is_folder) {
            hidden.push(path.clone());
        }
    }
    for path in hidden {
        tree.insert(path, Embedded::Folder);
    }
}
