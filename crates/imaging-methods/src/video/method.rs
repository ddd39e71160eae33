//! Coded-exposure video methods by name.

use super::Camera;
use super::colour;
use super::sensing::Sensing;
use super::side_by_side::SideBySide;
use super::sites::SiteSolver;
use super::tiled::{self, Tiled};
use crate::nonlocal::{Effort, Nonlocal, presets};
use cs_solvers::{GapTv, Start, Twist};
use gmm_recon::mixture::{GmmLive, GmmOffline, GmmOnline, GmmWiener, Learning, Mixture, Wiener};
use spi_core::TemporalMask;
use spi_core::named;
use spi_core::noise::SensorNoise;
use spi_core::{Error, Noise, Reconstructor, Result, Setting};
use std::sync::Arc;

/// The most bytes for snapshots that are solved side by side, however much memory there is.
const SIDE_BY_SIDE_BYTES: u64 = 4_000_000_000;
/// Planning `gmm-live`'s table takes as long as it saves on this many snapshots.
const SNAPSHOTS_FOR_A_TABLE: usize = 6;

/// A way to turn a snapshot into T frames.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// `gap-tv`: [`GapTv`].
    GapTv,
    /// `twist-zero`: [`Twist`] from a black picture.
    TwistZero,
    /// `twist-online`: [`Twist`] from the last snapshot's frames.
    TwistOnline,
    /// `twist-wiener`: [`Twist`] from the block [`Wiener`] estimate.
    TwistWiener,
    /// `wiener`: block [`Wiener`].
    Wiener,
    /// `gmm-offline`: [`GmmOffline`], a fixed mixture.
    GmmOffline,
    /// `gmm-online`: [`GmmOnline`], a mixture trained on the latest frames.
    GmmOnline,
    /// `gmm-wiener`: [`GmmWiener`], a mixture trained on a first pass.
    GmmWiener,
    /// `gmm-live`: [`GmmLive`], a mixture that keeps up with the camera.
    GmmLive,
    /// `nonlocal`: [`Nonlocal`], the best pictures.
    #[default]
    Nonlocal,
}

/// What a caller may set for a [`Method`]. Build it with `..Options::default()`.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The noise on a snapshot's pixels.
    pub noise: Noise,
    /// The sensor's gain and read noise, in place of one level for all pixels.
    pub sensor: Option<SensorNoise>,
    /// A trained prior in place of the built-in one. A method that uses none refuses it.
    pub prior: Option<Arc<Mixture>>,
    /// The set-up of Zhou, Ke and Lam (2019): 8×8 blocks without overlap, and K = 10.
    /// A method that is not in their paper refuses it.
    pub paper: bool,
    /// Time against quality, for `nonlocal`.
    pub effort: Effort,
    /// The bytes that the method may allocate. A scene that needs more is solved in overlapping
    /// tiles, one snapshot at a time and with no memory of the one before. What a smaller one leaves
    /// goes to `gmm-live`'s table and to solving snapshots side by side. `None` sets no limit.
    pub memory: Option<u64>,
    /// How many snapshots the recording has, if that is known. For fewer than six, `gmm-live` plans no table.
    pub snapshots: Option<usize>,
}

impl Method {
    /// Every method, with its name.
    pub const ALL: &[(&str, Self)] = &[
        ("gap-tv", Self::GapTv),
        ("twist-zero", Self::TwistZero),
        ("twist-online", Self::TwistOnline),
        ("twist-wiener", Self::TwistWiener),
        ("wiener", Self::Wiener),
        ("gmm-offline", Self::GmmOffline),
        ("gmm-online", Self::GmmOnline),
        ("gmm-wiener", Self::GmmWiener),
        ("gmm-live", Self::GmmLive),
        ("nonlocal", Self::Nonlocal),
    ];

    /// The method that gives the best pictures for `camera`: `nonlocal`, whatever the camera.
    pub fn default_for(_camera: &Camera) -> Self {
        Self::default()
    }

    /// Whether the method uses [`Options::prior`].
    pub fn takes_prior(self) -> bool {
        !matches!(self, Self::GapTv | Self::TwistZero | Self::TwistOnline | Self::GmmLive)
    }

    /// Plans the method for `camera`. Those with a Wiener filter or a mixture need coded-exposure masks.
    ///
    /// A batch is solved side by side, one snapshot for each thread, in at most 4 GB. The `online`
    /// methods need each result for the next, so they take one snapshot at a time.
    pub fn plan(
        self,
        camera: impl Into<Camera>,
        options: &Options,
    ) -> Result<Box<dyn Reconstructor>> {
        self.check(options)?;
        let camera: Camera = camera.into();
        let (shape, memory) = (camera.scene_shape(), options.memory.unwrap_or(u64::MAX));
        let window = if self == Self::Nonlocal { presets::window(shape) } else { 1 };
        let need = self.bytes(window * shape.len());
        let Some(spare) = memory.checked_sub(need) else {
            return self.plan_in_tiles(memory, camera, options.clone());
        };
        // Half of the spare memory may go to a table, and half to forks.
        let is_short = options.snapshots.is_some_and(|count| count < SNAPSHOTS_FOR_A_TABLE);
        let method = self.plan_whole(&camera, options, if is_short { 0 } else { spare / 2 })?;
        let forks = (spare / 2).min(SIDE_BY_SIDE_BYTES.saturating_sub(need));
        let forks = match self {
            Self::TwistOnline | Self::GmmOnline => 0,
            Self::GmmWiener => forks / (need + Learning::default().bytes(shape.frames) as u64),
            _ => forks / need.max(1),
        };
        Ok(Box::new(SideBySide::new(method, 1 + forks as usize)))
    }

    /// The peak of the method's own arrays for scenes of so many `values`, with a fifth to spare.
    fn bytes(self, values: usize) -> u64 {
        (values as u64).saturating_mul(if self == Self::Nonlocal { 88 } else { 48 })
    }

    /// The method for one window of whole snapshots, with at most `table` bytes of tables.
    fn plan_whole(
        self,
        camera: &Camera,
        options: &Options,
        table: u64,
    ) -> Result<Box<dyn Reconstructor>> {
        let is_sensed = !options.paper || camera.mosaic.is_some();
        let Some(masks) = TemporalMask::of(&**camera.operator())?.filter(|_| is_sensed) else {
            return self.plan_bare(camera, options, table);
        };
        // `Sensing` hands over each snapshot's noise. A stand-in spares the method its own estimator.
        let noise = Noise::Given(options.noise.given()?.unwrap_or(1.0));
        let (masks, inner) = (Arc::new(masks), &Options { noise, ..options.clone() });
        let sites = |grey: Self, mosaic| {
            SiteSolver::new(&masks, mosaic, |site| grey.plan_bare(&site.into(), inner, table / 4))
        };
        let method: Box<dyn Reconstructor> = match camera.mosaic {
            None => self.plan_bare(&masks.clone().into(), inner, table)?,
            Some(mosaic) if self == Self::Nonlocal => {
                let start = sites(Self::GmmOffline, mosaic)?;
                Box::new(colour::plan_jointly(&masks, mosaic, start, inner)?)
            }
            Some(mosaic) => Box::new(sites(self, mosaic)?),
        };
        Ok(Box::new(Sensing::new(method, masks, options)?))
    }

    /// The method in the largest tiles that fit in `memory` bytes.
    fn plan_in_tiles(
        self,
        memory: u64,
        camera: Camera,
        options: Options,
    ) -> Result<Box<dyn Reconstructor>> {
        let (shape, need) = (camera.scene_shape(), |values| self.bytes(values));
        let fits = |side: &usize| need(shape.frames * side * side) <= memory;
        let (Some(side), Ok(masks)) = (tiled::SIDES.rev().find(fits), camera.masks()) else {
            let least = need(shape.frames * shape.frame_len().min(tiled::SIDES.start.pow(2)));
            let [least, free] = [least, memory].map(|bytes| bytes.div_ceil(1_000_000));
            let problem = format!("{self} needs {least} MB or more for {shape}, and has {free} MB");
            return Err(Error::invalid("memory", problem));
        };
        let (mosaic, planes) = (camera.mosaic, shape.frames / masks.masks().shape().frames);
        let plan = move |masks: Arc<TemporalMask>| {
            let tile = mosaic.into_iter().try_fold(masks.into(), Camera::with_mosaic)?;
            // A table would serve one snapshot only.
            self.plan_whole(&tile, &options, 0)
        };
        Ok(Box::new(Tiled { masks, planes, side, plan: Box::new(plan) }))
    }

    /// The method alone, without what [`Sensing`] adds.
    fn plan_bare(
        self,
        camera: &Camera,
        options: &Options,
        table: u64,
    ) -> Result<Box<dyn Reconstructor>> {
        let Options { noise, paper, effort, .. } = *options;
        let (prior, operator) = (options.prior.clone(), camera.operator().clone());
        let masks = || camera.masks().map_err(|error| error.or(Setting::Method.to(Self::Nonlocal)));
        let twist = Twist { noise, ..Twist::default() };
        Ok(match self {
            Self::GapTv => Box::new(GapTv { noise, ..GapTv::default() }.plan(operator)?),
            Self::TwistZero => Box::new(twist.plan(operator)?),
            Self::TwistOnline => Box::new(twist.plan_from(operator, Start::Previous)?),
            Self::TwistWiener => {
                let start = Self::Wiener.plan_bare(camera, options, table)?;
                Box::new(twist.plan_from(operator, Start::From(start))?)
            }
            Self::Wiener => {
                Box::new(Wiener { prior, noise, ..preset(paper, Wiener::paper) }.plan(masks()?)?)
            }
            Self::GmmOffline => Box::new(
                GmmOffline { prior, noise, ..preset(paper, GmmOffline::paper) }.plan(masks()?)?,
            ),
            Self::GmmOnline => Box::new(
                GmmOnline { prior, noise, ..preset(paper, GmmOnline::paper) }.plan(masks()?)?,
            ),
            Self::GmmWiener => Box::new(
                GmmWiener { prior, noise, ..preset(paper, GmmWiener::paper) }.plan(masks()?)?,
            ),
            Self::GmmLive => {
                let usual = GmmLive::default();
                let memory = table.min(usual.memory as u64) as usize;
                Box::new(GmmLive { noise, memory, ..usual }.plan(masks()?)?)
            }
            Self::Nonlocal => Box::new(Nonlocal { effort, noise, prior }.plan(operator)?),
        })
    }

    /// Refuses an option that the method would ignore.
    fn check(self, options: &Options) -> Result<()> {
        if options.prior.is_some() && !self.takes_prior() {
            return Err(Error::invalid("prior", format!("{self} uses none"))
                .or(Setting::Method.to(Self::GmmOffline)));
        }
        if options.paper && matches!(self, Self::GapTv | Self::GmmLive | Self::Nonlocal) {
            return Err(Error::invalid("paper preset", format!("{self} is not in the paper"))
                .or(Setting::Method.to(Self::GmmWiener)));
        }
        Ok(())
    }
}

fn preset<T: Default>(paper: bool, published: fn() -> T) -> T {
    if paper { published() } else { T::default() }
}

named!(Method, "video method");
