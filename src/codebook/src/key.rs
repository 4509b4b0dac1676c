//! Secret keys, their subkeys and their byte streams.

use aes::Aes128Enc;
use aes::cipher::{Array, BlockCipherEncrypt, KeyInit};

/// 256 secret bits. It has no `Debug`, so that it cannot reach a log.
#[derive(Clone)]
pub struct Key(pub [u8; 32]);

impl Key {
    /// A subkey that reveals nothing of this key, nor of the subkey for any other labels.
    pub fn derive(&self, labels: &[&[u8]]) -> Key {
        let mut hasher = blake3::Hasher::new_keyed(&self.0);
        for label in labels {
            hasher.update(&(label.len() as u64).to_le_bytes());
            hasher.update(label);
        }
        Key(hasher.finalize().into())
    }

    /// The first bytes of the subkey for `labels`.
    pub fn digest<const BYTES: usize>(&self, labels: &[&[u8]]) -> [u8; BYTES] {
        let subkey = self.derive(labels);
        std::array::from_fn(|index| subkey.0[index])
    }

    /// Fills `out` with this key's stream, starting `offset` bytes in.
    pub fn stream(&self, offset: u64, out: &mut [u8]) {
        let cipher = Cipher::new(self, b"stream");
        let mut buffer = [[0; 16]; 257];
        let skipped = (offset % 16) as usize;
        for (index, piece) in out.chunks_mut(256 * 16).enumerate() {
            let blocks = &mut buffer[..(skipped + piece.len()).div_ceil(16)];
            cipher.fill(u128::from(offset / 16) + 256 * index as u128, blocks);
            piece.copy_from_slice(&blocks.as_flattened()[skipped..][..piece.len()]);
        }
    }
}

/// AES-128 in counter mode, with a little-endian counter.
#[derive(Clone)]
pub(crate) struct Cipher(Aes128Enc);

impl Cipher {
    pub(crate) fn new(key: &Key, purpose: &[u8]) -> Self {
        Self(Aes128Enc::new(&key.digest::<16>(&[b"aes", purpose]).into()))
    }

    /// The low 64 bits of the counter must not wrap within one call.
    #[inline(always)]
    pub(crate) fn fill(&self, first: u128, blocks: &mut [[u8; 16]]) {
        let high = ((first >> 64) as u64).to_le_bytes();
        for (low, block) in (first as u64..).zip(blocks.iter_mut()) {
            block[..8].copy_from_slice(&low.to_le_bytes());
            block[8..].copy_from_slice(&high);
        }
        self.0
            .encrypt_blocks(Array::cast_slice_from_core_mut(blocks));
    }
}
