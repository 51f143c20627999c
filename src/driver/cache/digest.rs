//! Hashing on every processor, since that is most of what a run from the cache waits for.
//!
//! A digest is the hash of the hashes of equal pieces. A file is read a piece at a time: to map it would turn
//! another process's truncation into a `SIGBUS`, and to read it whole takes longer than the hashing.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use blake3::{Hash, Hasher};
use rayon::prelude::*;

/// It fits a processor's own cache.
const PIECE_LEN: usize = 128 << 10;

pub fn of_bytes(bytes: &[u8]) -> Hash {
    combine(bytes.par_chunks(PIECE_LEN).map(blake3::hash).collect())
}

/// The digest of the first `len` bytes of `file`.
pub fn of_file(file: &File, len: u64) -> io::Result<Hash> {
    let hash_piece = |buffer: &mut Vec<u8>, start: usize| {
        let piece = &mut buffer[..PIECE_LEN.min(len as usize - start)];
        file.read_exact_at(piece, start as u64)?;
        Ok(blake3::hash(piece))
    };
    let starts = (0..len as usize).into_par_iter().step_by(PIECE_LEN);
    Ok(combine(starts.map_init(|| vec![0; PIECE_LEN], hash_piece).collect::<io::Result<_>>()?))
}

fn combine(pieces: Vec<Hash>) -> Hash {
    let mut hasher = Hasher::new();
    for piece in pieces {
        hasher.update(piece.as_bytes());
    }
    hasher.finalize()
}
