//! The one setting that trades time for quality.

use spi_core::named;

/// How long [`Nonlocal`](super::Nonlocal) works.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Effort {
    /// `low`: about a third of the default's time.
    Low,
    /// `medium`: the default.
    #[default]
    Medium,
    /// `high`: about three times the default's time.
    High,
    /// `highest`: about nine times the default's time.
    Highest,
}

impl Effort {
    /// Every effort, from the lowest, with its name.
    pub const ALL: &[(&str, Self)] = &[
        ("low", Self::Low),
        ("medium", Self::Medium),
        ("high", Self::High),
        ("highest", Self::Highest),
    ];
}

named!(Effort, "effort");
