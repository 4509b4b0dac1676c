//! The scan: approximate `codeword · weights` for 64 users at a time.
//!
//! Each group of four positions gets a 16-entry table of partial sums, rounded to bytes, and a
//! byte shuffle looks up many users at once. The sums are integers, so all back ends agree bit
//! for bit, and a user's score depends on no other user and on no other query of the batch.

mod backend;
mod kernel;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod tables;

#[cfg(target_arch = "x86_64")]
mod x86;

pub use backend::{Backend, vectorised};
pub use kernel::Scores;
pub use tables::Tables;

use crate::Blocks;

/// Every user's approximate score, on the calling thread.
pub fn score_all(source: &dyn Blocks, tables: &Tables, scores: &mut Vec<f32>) {
    let backend = Backend::chosen();
    let mut scratch = Vec::new();
    scores.resize(source.blocks() * crate::BLOCK_USERS, 0.0);
    for (index, out) in scores.as_chunks_mut().0.iter_mut().enumerate() {
        let block = source.block(index, &mut scratch);
        backend.score(
            block,
            std::slice::from_ref(tables),
            std::slice::from_mut(out),
        );
    }
    scores.truncate(source.users());
}

/// The lanes of one block whose score is at least `floor`.
#[inline(always)]
pub(crate) fn lanes_reaching(
    scores: &Scores,
    users: usize,
    floor: f32,
) -> impl Iterator<Item = usize> {
    let reaching = scores.map(|score| u8::from(score >= floor));
    let mut mask = 0;
    for (index, &flags) in reaching.as_chunks().0.iter().enumerate() {
        // The product gathers the low bit of each byte into the top byte.
        mask |= u64::from_le_bytes(flags).wrapping_mul(0x0102_0408_1020_4080) >> 56 << (8 * index);
    }
    let rest = |mask: &u64| Some(mask & mask.wrapping_sub(1));
    let lanes = std::iter::successors(Some(mask), rest).map(|mask| mask.trailing_zeros() as usize);
    lanes.take_while(move |&lane| lane < users)
}
