//! The likelihood of one seat's symbols, which is a constant plus `codeword · weights`.

use std::collections::HashMap;

use leaktrace_codebook::scan::vectorised;

use super::belief::{Attack, Belief};
use super::coalition::{Member, Ones, seats};
use crate::attack::Family;
use crate::leak::Leak;
use crate::numeric::{exp, ln};

/// Looks at one seat of the coalition, with the others as they are.
pub struct SeatViewer {
    pub ones: Ones,
    /// By part, family, size and unknown seats.
    tables: HashMap<(usize, Family, usize, usize), Vec<f32>>,
    stored: usize,
    /// The log-likelihood that the seat gains at each position by holding a 1 instead of a 0.
    pub weights: Vec<f32>,
    /// What it gains by holding a 0 instead of an unknown symbol.
    pub if_zero: Vec<f32>,
}

impl SeatViewer {
    /// Entries of tables kept at once.
    const ROOM: usize = 4 << 20;

    /// A viewer serves one fit of the belief only, since it keeps that fit's tables.
    pub fn new(leak: &Leak) -> Self {
        Self {
            ones: Ones::new(leak),
            tables: HashMap::new(),
            stored: 0,
            weights: vec![0.0; leak.length()],
            if_zero: vec![0.0; leak.length()],
        }
    }

    /// `others` must leave at least this one seat free.
    pub fn view(&mut self, belief: &Belief, attack: &Attack, others: &[Member]) {
        if self.stored > Self::ROOM {
            self.tables.clear();
            self.stored = 0;
        }
        let unknown = attack.size - seats(others);
        let ones = self.ones.of(others);
        for (index, part) in belief.leak.parts.iter().enumerate() {
            let key = |unknown| (index, attack.families[index], attack.size, unknown);
            for unknown in [unknown - 1, unknown] {
                self.tables.entry(key(unknown)).or_insert_with(|| {
                    let table = belief.fit(attack, index).densities.ln_table(part, unknown);
                    self.stored += table.len();
                    table
                });
            }
            let (stride, open) = (part.cells() + 1, &self.tables[&key(unknown)][..]);
            let seated = &self.tables[&key(unknown - 1)];
            let (with_zero, with_one) = (&seated[..open.len()], &seated[stride..][..open.len()]);
            let range = || part.positions.clone();
            let inputs = part.cell_of.iter().zip(&ones[range()]);
            let outputs = self.weights[range()]
                .iter_mut()
                .zip(&mut self.if_zero[range()]);
            for ((&cell, &ones), (weight, if_zero)) in inputs.zip(outputs) {
                let entry = usize::from(ones) * stride + cell as usize;
                let (zero, one, open) = (with_zero[entry], with_one[entry], open[entry]);
                (*weight, *if_zero) = (one - zero, zero - open);
            }
        }
    }
}

/// The likelihood ratios of an unknown seat holding 0 and holding 1, summed over samples.
#[derive(Clone)]
pub struct Ratios {
    zero: Vec<f32>,
    one: Vec<f32>,
    pub samples: usize,
}

impl Ratios {
    pub fn new(leak: &Leak) -> Self {
        Self {
            zero: vec![0.0; leak.length()],
            one: vec![0.0; leak.length()],
            samples: 0,
        }
    }

    pub fn add(&mut self, seat: &SeatViewer, samples: usize) {
        self.samples += samples;
        let sums = self.zero.iter_mut().zip(&mut self.one);
        let terms = sums.zip(seat.if_zero.iter().zip(&seat.weights));
        vectorised(
            #[inline(always)]
            || {
                for ((zero, one), (&if_zero, weight)) in terms {
                    *zero += samples as f32 * exp(if_zero);
                    *one += samples as f32 * exp(if_zero + weight);
                }
            },
        );
    }

    /// The weights that best tell the seat's holder from an innocent.
    pub fn weights(&self) -> Vec<f32> {
        // No single position is trusted beyond these odds.
        let doubt = 1e-5 * self.samples as f32 + 1e-20;
        let weight = |(zero, one): (&f32, &f32)| ln((one + doubt) / (zero + doubt));
        self.zero.iter().zip(&self.one).map(weight).collect()
    }
}

/// The weights for an unknown seat under one attack.
pub fn weights_for(belief: &Belief, attack: &Attack, members: &[Member]) -> Vec<f32> {
    let (mut seat, mut ratios) = (SeatViewer::new(belief.leak), Ratios::new(belief.leak));
    seat.view(belief, attack, members);
    ratios.add(&seat, 1);
    ratios.weights()
}
