//! The known members of a coalition, and the count of their ones: the MCMC paper's κ.

use std::sync::Arc;

use crate::attack::Histogram;
use crate::leak::Leak;
use crate::population::Identity;

#[derive(Clone)]
pub struct Member {
    /// The row.
    pub user: u32,
    pub identity: Identity,
    pub codeword: Arc<[u8]>,
    /// More than one stands for a larger share of the leak.
    pub slots: usize,
}

pub fn slots(members: &[Member]) -> usize {
    members.iter().map(|member| member.slots).sum()
}

/// How many of some members' slots hold a 1, at each position.
pub struct OnesCount {
    counts: Vec<[u8; 8]>,
    counted: Vec<Member>,
}

impl OnesCount {
    pub fn new(leak: &Leak) -> Self {
        Self {
            counts: vec![[0; 8]; leak.length() / 8],
            counted: Vec::new(),
        }
    }

    /// The counts for `members`, at a cost that follows how much they differ from the last asked.
    pub fn of(&mut self, members: &[Member]) -> &[u8] {
        let among = |member: &Member, all: &[Member]| {
            all.iter()
                .any(|m| m.user == member.user && m.slots == member.slots)
        };
        let counts = &mut self.counts;
        self.counted.retain(|member| {
            let stays = among(member, members);
            if !stays {
                add_codeword(
                    counts,
                    &member.codeword,
                    (member.slots as u64).wrapping_neg(),
                );
            }
            stays
        });
        for member in members {
            if !among(member, &self.counted) {
                add_codeword(counts, &member.codeword, member.slots as u64);
                self.counted.push(member.clone());
            }
        }
        self.counts.as_flattened()
    }

    /// One histogram for each part.
    pub fn histograms(&mut self, leak: &Leak, members: &[Member]) -> Vec<Histogram> {
        let ones = self.of(members);
        let histogram = |part| Histogram::new(part, ones, slots(members));
        leak.parts.iter().map(histogram).collect()
    }
}

/// Adds `times` the codeword to eight counts at once. No count leaves `0..256`, so none carries.
pub fn add_codeword(counts: &mut [[u8; 8]], codeword: &[u8], times: u64) {
    static SPREAD: [u64; 256] = {
        let (mut spread, mut entry) = ([0; 256], 0);
        while entry < 256 * 8 {
            spread[entry / 8] |= ((entry as u64 / 8) >> (entry % 8) & 1) << (8 * (entry % 8));
            entry += 1;
        }
        spread
    };
    for (counts, &byte) in counts.iter_mut().zip(codeword) {
        let added = SPREAD[usize::from(byte)].wrapping_mul(times);
        *counts = u64::from_le_bytes(*counts)
            .wrapping_add(added)
            .to_le_bytes();
    }
}
