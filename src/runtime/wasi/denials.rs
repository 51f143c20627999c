//! A log of the paths that the module may have lacked a grant for, from which a hint is made if it fails.

use rustix::io::Result;

use super::lexical::{is_absolute, is_top};
use super::list::List;
use crate::runtime::lock::Lock;

/// Past this many bytes the log starts afresh. The latest paths are the likeliest cause of a failure.
const MAX_LEN: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Denial {
    /// It leads out of every grant.
    Outside = 1,
    /// It was looked for among the embedded files, with no grant behind them.
    NotEmbedded,
    /// It is not in the grant that stands for the root. That may be because it was meant to be absolute.
    NotInRoot,
}

impl Denial {
    const ALL: [Denial; 3] = [Denial::Outside, Denial::NotEmbedded, Denial::NotInRoot];
}

pub struct Denials {
    /// Whether there is anybody to give a hint to.
    pub is_kept: bool,
    /// For each path: its `Denial`, its bytes and a NUL.
    log: Lock<List<u8, 0>>,
}

impl Denials {
    pub fn new(is_kept: bool) -> Denials {
        Denials { is_kept, log: Lock::new(List::new()) }
    }

    /// Notes `path`, which starts from the directory that was granted as `grant`.
    pub(super) fn note(&self, denial: Denial, grant: &[u8], path: &[u8]) {
        if !self.is_kept {
            return;
        }
        let mut log = self.log.lock();
        if log.len() > MAX_LEN {
            log.truncate(0);
        }
        if append(&mut log, denial, grant, path).is_err() {
            log.truncate(0);
        }
    }

    /// Offers each path to `accept`, from the latest on, until that returns `true`.
    pub fn offer(&self, mut accept: impl FnMut(Denial, &[u8]) -> bool) {
        // The process is ending, so a thread that holds the lock may have been halted.
        let Some(log) = self.log.try_lock() else { return };
        for entry in log.rsplit(|&byte| byte == 0) {
            if let [code, path @ ..] = entry
                && accept(Denial::ALL[usize::from(*code) - 1], path)
            {
                return;
            }
        }
    }
}

fn append(log: &mut List<u8, 0>, denial: Denial, grant: &[u8], path: &[u8]) -> Result<()> {
    log.push(denial as u8)?;
    if !is_top(grant) && !is_absolute(path) {
        log.extend(grant)?;
        log.push(b'/')?;
    }
    log.extend(path)?;
    log.push(0)
}
