//! What is believed of the attack: a catalogue for each part, joined by one coalition size.

use leaktrace_codebook::Result;
use leaktrace_codebook::work::Interrupt;

use super::coalition::Ones;
use crate::MAX_COLLUDERS;
use crate::attack::{Catalogue, Family, Fit, Tally};
use crate::leak::Leak;
use crate::numeric::{ln_factorial, ln_sum_exp};

/// A coalition size, and the family of attack on each part.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Attack {
    pub size: usize,
    pub families: Vec<Family>,
}

/// The prior on the coalition's size.
#[derive(Clone, Copy)]
pub struct Sizes {
    /// About the largest coalition that the code can trace. Smaller ones are caught with any
    /// weights and larger ones with none, so this is where a right guess pays.
    critical: f64,
    /// A short code cannot tell larger coalitions apart, and modelling them would only be slow.
    pub largest: usize,
    /// Seats kept unknown, for the suspect.
    pub reserved: usize,
}

impl Sizes {
    pub fn new(leak: &Leak, users: usize) -> Self {
        let read: usize = leak.parts.iter().map(|part| part.read).sum();
        let critical = (read as f64 / (2.0 * libm::log(users as f64) + 14.0)).sqrt();
        Self {
            critical: critical.clamp(1.0, MAX_COLLUDERS as f64 / 2.0),
            largest: (read / 16).clamp(6, MAX_COLLUDERS),
            reserved: 0,
        }
    }

    pub fn smallest(&self, known: usize) -> usize {
        (known + self.reserved).max(1)
    }

    /// The log prior of `size`, times the ways of seating `known` members.
    pub fn ln_prior(&self, size: usize, known: usize) -> f64 {
        if !(self.smallest(known)..=self.largest).contains(&size) {
            return f64::NEG_INFINITY;
        }
        let distance = libm::log(size as f64 / self.critical) / 0.7;
        let free = size - self.reserved;
        -2.5 * libm::log1p(distance * distance / 4.0) - libm::log(size as f64) + ln_factorial(free)
            - ln_factorial(free - known)
    }
}

/// The families that could act at one size.
pub struct Weighed {
    /// For each part, the families and their log weights.
    pub families: Vec<(Vec<Family>, Vec<f64>)>,
    pub ln_weight: f64,
}

#[derive(Clone)]
pub struct Belief<'a> {
    pub leak: &'a Leak,
    pub sizes: Sizes,
    catalogues: Vec<Catalogue<'a>>,
    /// The number of seats, when these stand for unequal shares and not for people.
    pub fixed_size: Option<usize>,
}

impl<'a> Belief<'a> {
    /// What the leak and the biases show, with no codeword seen.
    pub fn blind(leak: &'a Leak, users: usize, interrupt: &Interrupt) -> Result<Self> {
        let sizes = Sizes::new(leak, users);
        let (start, prior) = (sizes.critical.round() as usize, |size| {
            sizes.ln_prior(size, 0)
        });
        let tallies = Ones::new(leak).tallies(leak, &[]);
        let parts = leak.parts.iter().zip(&tallies);
        let catalogues =
            parts.map(|(part, tally)| Catalogue::blind(part, tally, start, &prior, interrupt));
        Ok(Self {
            leak,
            sizes,
            catalogues: catalogues.collect::<Result<_>>()?,
            fixed_size: None,
        })
    }

    pub fn refitted(&self, tallies: &[Tally]) -> Self {
        self.with_catalogues(tallies, None, |catalogue, tally| {
            let prior = |size| self.sizes.ln_prior(size, tally.seats);
            catalogue.refitted(tally, self.sizes.smallest(tally.seats), &prior)
        })
    }

    pub fn with_shares(&self, tallies: &[Tally], size: usize) -> Self {
        self.with_catalogues(tallies, Some(size), |catalogue, tally| {
            catalogue.linear(tally, size)
        })
    }

    fn with_catalogues(
        &self,
        tallies: &[Tally],
        fixed_size: Option<usize>,
        refit: impl Fn(&Catalogue<'a>, &Tally) -> Catalogue<'a>,
    ) -> Self {
        let pairs = self.catalogues.iter().zip(tallies);
        Self {
            catalogues: pairs
                .map(|(catalogue, tally)| refit(catalogue, tally))
                .collect(),
            fixed_size,
            ..*self
        }
    }

    /// How well the best attack on each part explains the leak.
    pub fn ln_likelihood(&self) -> f64 {
        let leaders = self.catalogues.iter().map(Catalogue::leader);
        leaders.map(|fit| fit.ln_likelihood + fit.ln_prior()).sum()
    }

    /// The sizes that some contending attack prefers, in order.
    pub fn likely_sizes(&self) -> Vec<usize> {
        let mut sizes: Vec<_> = self
            .catalogues
            .iter()
            .flat_map(Catalogue::likely_sizes)
            .collect();
        sizes.sort_unstable();
        sizes.dedup();
        sizes
    }

    /// `size` must leave room for the tallied members and the reserved seats.
    pub fn weigh(&mut self, tallies: &[Tally], size: usize) -> Weighed {
        let pairs = self.catalogues.iter_mut().zip(tallies);
        let families: Vec<(Vec<_>, Vec<_>)> = pairs
            .map(|(catalogue, tally)| catalogue.weigh(tally, size).into_iter().unzip())
            .collect();
        let evidence: f64 = families
            .iter()
            .map(|(_, weights)| ln_sum_exp(weights))
            .sum();
        let ln_prior = match self.fixed_size {
            Some(_) => 0.0,
            None => self.sizes.ln_prior(size, tallies[0].seats),
        };
        Weighed {
            ln_weight: evidence + ln_prior,
            families,
        }
    }

    /// The most probable attack, given the tallied members.
    pub fn best(&mut self, tallies: &[Tally]) -> Attack {
        let smallest = self.sizes.smallest(tallies[0].seats);
        let sizes = self
            .likely_sizes()
            .into_iter()
            .map(|size| size.max(smallest));
        let weighed = sizes.map(|size| (size, self.weigh(tallies, size)));
        let (size, weighed) = weighed
            .max_by(|a, b| a.1.ln_weight.total_cmp(&b.1.ln_weight))
            .expect("every catalogue has a leader");
        let likeliest = |(families, weights): &(Vec<Family>, Vec<f64>)| {
            let best = (0..weights.len()).max_by(|&a, &b| weights[a].total_cmp(&weights[b]));
            families[best.unwrap_or_default()]
        };
        let families = weighed.families.iter().map(likeliest).collect();
        Attack { size, families }
    }

    pub fn fit(&self, attack: &Attack, part: usize) -> &Fit {
        self.catalogues[part].fit(attack.families[part], attack.size)
    }
}
