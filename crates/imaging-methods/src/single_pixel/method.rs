//! Single-pixel methods by name.

use super::pipeline::{Factory, Pipeline, is_large};
use super::{Camera, FrontEnd};
use crate::names::named;
use crate::nonlocal::{Effort, Nonlocal};
use cs_solvers::stills::{
    Balanced, Direct, Ghost, NoiseGauge, Tv, TvAlm, TvSolver, Wiener, WienerSolver,
};
use cs_solvers::{Start, Twist};
use fourier_spi::Window;
use spi_core::{Error, LinearOperator, Noise, Reconstructor, Result};
use std::sync::Arc;

/// A way to reconstruct.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// `direct`: the inverse transform, or least squares. See [`Direct`].
    Direct,
    /// `ghost`: differential correlation. See [`Ghost`].
    Ghost,
    /// `wiener`: the linear estimate under a natural-image prior. See [`Wiener`].
    Wiener,
    /// `tv`: isotropic total variation. See [`Tv`].
    Tv,
    /// `tv-alm`: total variation by the augmented Lagrangian method. See [`TvAlm`].
    TvAlm,
    /// `twist`: total variation by two-step shrinkage, from the Wiener estimate. See [`Twist`].
    Twist,
    /// `dcan`: the decoder that was trained with the patterns. See [`dcan::Decoder`].
    #[cfg(feature = "dcan")]
    Dcan,
    /// `nonlocal`: Gaussians fitted to groups of similar patches. See [`Nonlocal`].
    Nonlocal,
}

/// What a method may be told. The defaults need no tuning.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Options {
    /// The noise on each raw reading. Reports give it in the same terms.
    pub noise: Noise,
    /// A taper against ringing, for Fourier patterns.
    pub window: Option<Window>,
    /// Time against quality, for `nonlocal`.
    pub effort: Effort,
}

impl Method {
    /// Every method, with its name.
    pub const ALL: &[(&str, Self)] = &[
        ("direct", Self::Direct),
        ("ghost", Self::Ghost),
        ("wiener", Self::Wiener),
        ("tv", Self::Tv),
        ("tv-alm", Self::TvAlm),
        ("twist", Self::Twist),
        #[cfg(feature = "dcan")]
        ("dcan", Self::Dcan),
        ("nonlocal", Self::Nonlocal),
    ];

    /// The method that gives the best pictures for `camera`: `dcan` for a whole set of learned
    /// patterns, `nonlocal` where the readings cover less than nine tenths of a basis, else `tv`.
    pub fn default_for(camera: &Camera) -> Self {
        #[cfg(feature = "dcan")]
        if camera.decodable().is_some() {
            return Self::Dcan;
        }
        let shown = camera.shown.as_ref().map_or(camera.pattern_count(), |shown| shown.len());
        // The phases of one frequency give two numbers.
        let measured = camera.sinusoids().map_or(shown, |set| 2 * (shown / set.steps().count()));
        if measured < camera.scene_shape().len() / 10 * 9 { Self::Nonlocal } else { Self::Tv }
    }

    /// Plans for the raw readings of `camera`. The result's `reconstruct_batch` spreads many
    /// captures or colour channels over the threads.
    pub fn plan(self, camera: &Camera, options: &Options) -> Result<Box<dyn Reconstructor>> {
        let given = options.noise.given()?;
        let front = FrontEnd::apodised(camera, options.window)?;
        let operator = front.operator().clone();
        let noise = Noise::from(given.map(|sigma| sigma * front.noise_gain()));
        let factory = match self {
            Self::Direct => clones(Direct.plan(operator)?, |solver, _| solver),
            Self::Ghost => clones(Ghost.plan(operator)?, |solver, _| solver),
            Self::Wiener => clones(Wiener { noise }.plan(operator)?, WienerSolver::with_gauge),
            Self::Tv => clones(Tv { noise, ..Tv::default() }.plan(operator)?, TvSolver::with_gauge),
            Self::TvAlm => {
                clones(TvAlm { noise, ..TvAlm::default() }.plan(operator)?, TvSolver::with_gauge)
            }
            Self::Twist => twist(Wiener { noise }.plan(operator)?)?,
            #[cfg(feature = "dcan")]
            Self::Dcan => super::learned::decoders(camera)?,
            Self::Nonlocal => {
                nonlocal(Nonlocal { effort: options.effort, noise, prior: None }, operator)?
            }
        };
        let gauged = given.is_none() && !matches!(self, Self::Direct | Self::Ghost);
        Ok(Box::new(Pipeline::new(camera, front, factory, gauged)?))
    }
}

/// Gives each thread a clone of `solver`, connected to that thread's noise gauge.
fn clones<S: Reconstructor + Clone + 'static>(
    solver: S,
    connect: fn(S, &NoiseGauge) -> S,
) -> Factory {
    let (large, mut solver) = (is_large(solver.scene_shape()), Some(solver));
    Box::new(move |gauge| {
        let own = if large { solver.take() } else { solver.clone() };
        let own =
            own.ok_or_else(|| Error::invalid("method", "a large picture has only one solver"))?;
        Ok(Box::new(connect(own, gauge)))
    })
}

fn twist(start: WienerSolver) -> Result<Factory> {
    let balanced = Arc::new(start.balanced()?);
    Ok(Box::new(move |gauge| {
        let start = Start::From(balanced.behind(Box::new(start.clone().with_gauge(gauge))));
        Ok(balanced.around(Box::new(Twist::default().plan_from(balanced.clone(), start)?)))
    }))
}

fn nonlocal(settings: Nonlocal, operator: Arc<dyn LinearOperator>) -> Result<Factory> {
    let start = Tv { noise: settings.noise, ..Tv::default() }.plan(operator.clone())?;
    let balanced = Balanced::new(operator)?;
    Ok(Box::new(move |gauge| {
        settings.plan_from(&balanced, Box::new(start.clone().with_gauge(gauge)))
    }))
}

named!(Method, "method");
