//! The attacks that the search knows. A new one is a variant here and its entry in each `match`.

use crate::numeric::ln_choose;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum Family {
    Uniform,
    Majority,
    Minority,
    CoinFlip,
    AllOnes,
    AllZeros,
    Average,
    Average2,
    Median,
    /// Each position averages this many copies, chosen at random.
    Groups(u8),
    /// Copies one symbol, by a learned rule that treats 0 and 1 alike.
    FreeCopy,
    /// Copies one symbol, by any learned rule.
    AsymmetricCopy,
    /// Blends the symbols, by a learned rule.
    FreeBlend,
}

/// What a family's shape, one number for each count of ones, stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutputKind {
    /// The mean of an output that is +1 or -1: the paper's type II, with shape 2θ - 1.
    Copy,
    /// The output itself: the paper's type I, with shape μ.
    Blend,
    Groups(usize),
}

impl Family {
    pub const ALL: [Self; 15] = [
        Self::Uniform,
        Self::Average,
        Self::Majority,
        Self::Minority,
        Self::CoinFlip,
        Self::AllOnes,
        Self::AllZeros,
        Self::Average2,
        Self::Median,
        Self::Groups(2),
        Self::Groups(3),
        Self::Groups(4),
        Self::FreeCopy,
        Self::AsymmetricCopy,
        Self::FreeBlend,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Uniform => "uniform",
            Self::Majority => "majority",
            Self::Minority => "minority",
            Self::CoinFlip => "coin-flip",
            Self::AllOnes => "all-ones",
            Self::AllZeros => "all-zeros",
            Self::Average => "average",
            Self::Average2 => "average2",
            Self::Median => "median",
            Self::Groups(_) => "groups",
            Self::FreeCopy | Self::AsymmetricCopy => "other-copy",
            Self::FreeBlend => "other-blend",
        }
    }

    /// The named family that a learned `shape` all but equals, or else this one.
    pub fn simplest(self, shape: &[f32]) -> Self {
        let size = shape.len() - 1;
        let matches = |named: &Self| {
            let close =
                |(ones, value): (usize, &f32)| (named.shape(ones, size) - value).abs() < 0.12;
            named.kind() == self.kind() && shape.iter().enumerate().all(close)
        };
        let mut candidates = Self::ALL.into_iter().filter(|_| self.is_learned());
        candidates.find(matches).unwrap_or(self)
    }

    pub fn kind(self) -> OutputKind {
        match self {
            Self::Average | Self::Average2 | Self::Median | Self::FreeBlend => OutputKind::Blend,
            Self::Groups(group) => OutputKind::Groups(group.into()),
            _ => OutputKind::Copy,
        }
    }

    pub fn is_learned(self) -> bool {
        matches!(
            self,
            Self::FreeCopy | Self::AsymmetricCopy | Self::FreeBlend
        )
    }

    /// Every copy counts in proportion, so a colluder may also hold several slots.
    pub fn is_linear(self) -> bool {
        matches!(self, Self::Uniform | Self::Average)
    }

    /// Smaller coalitions would only repeat a linear family.
    pub fn smallest_size(self) -> usize {
        match self {
            Self::Uniform => 1,
            Self::Average | Self::AllOnes | Self::AllZeros | Self::AsymmetricCopy => 2,
            Self::Groups(group) => usize::from(group) + 1,
            _ => 3,
        }
    }

    /// The linear attacks are the commonest and the hardest to decode, so doubt favours them.
    pub fn ln_prior(self) -> f64 {
        if self.is_linear() { 0.0 } else { -3.5 }
    }

    /// The mean output when `ones` of `size` colluders hold a 1. Learned shapes start here.
    pub fn shape(self, ones: usize, size: usize) -> f32 {
        let balance = (2 * ones) as f32 / size as f32 - 1.0;
        let majority = f32::from((2 * ones).cmp(&size) as i8);
        match self {
            _ if ones == 0 || ones == size => balance,
            Self::Majority | Self::Median => majority,
            Self::Minority => -majority,
            Self::CoinFlip | Self::Average2 => 0.0,
            Self::AllOnes => 1.0,
            Self::AllZeros => -1.0,
            _ => balance,
        }
    }
}

/// The outputs of an attack before noise, and their chances.
pub struct Outputs {
    pub levels: Vec<f32>,
    /// A count of ones, an index into `levels`, and the chance of that level given that count.
    pub chances: Vec<(usize, usize, f32)>,
}

impl OutputKind {
    pub fn outputs(self, shape: &[f32]) -> Outputs {
        let size = shape.len() - 1;
        let (levels, chances) = match self {
            Self::Blend => (shape.to_vec(), (0..=size).map(|k| (k, k, 1.0)).collect()),
            Self::Copy => {
                let both =
                    |(k, mean): (_, &f32)| [(k, 0, 0.5 - 0.5 * mean), (k, 1, 0.5 + 0.5 * mean)];
                (
                    vec![-1.0, 1.0],
                    shape.iter().enumerate().flat_map(both).collect(),
                )
            }
            Self::Groups(group) => {
                let level = |drawn| (2 * drawn) as f32 / group as f32 - 1.0;
                let mut chances = Vec::new();
                for ones in 0..=size {
                    for drawn in group.saturating_sub(size - ones)..=group.min(ones) {
                        let ways = ln_choose(ones, drawn) + ln_choose(size - ones, group - drawn);
                        chances.push((
                            ones,
                            drawn,
                            libm::exp(ways - ln_choose(size, group)) as f32,
                        ));
                    }
                }
                ((0..=group).map(level).collect(), chances)
            }
        };
        Outputs { levels, chances }
    }
}
