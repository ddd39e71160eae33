//! What was shown, and which readings were taken.

use super::PatternName;
use super::stored::Stored;
use fourier_spi::Sinusoids;
use imaging_kernels::vector;
use spi_core::patterns::{Basis, Patterns, RandomPatterns, check_count, check_indices};
use spi_core::{Dense, LinearOperator, Result, Shape, Stack, check};
use std::sync::{Arc, Mutex};

/// A single-pixel camera: its patterns, and how the raw readings of a capture belong to them.
///
/// By default a capture has one reading for each pattern, in order: the sum of pattern × scene.
/// Making a camera is cheap; the work is done when a [`Method`](super::Method) is planned for it.
#[derive(Debug, Clone)]
pub struct Camera {
    pub(super) set: Set,
    name: Option<PatternName>,
    /// The pattern of each reading or pair, unless that is every pattern in order.
    pub(super) shown: Option<Arc<[usize]>>,
    paired: bool,
    pub(super) unipolar: bool,
    /// What the last plan stored of the patterns. Clones share it.
    pub(super) stored: Arc<Mutex<Option<Stored>>>,
    /// The autoencoder whose patterns these are.
    #[cfg(feature = "dcan")]
    pub(super) model: Option<Arc<dcan::Model>>,
}

#[derive(Debug, Clone)]
pub(super) enum Set {
    Basis(Arc<dyn Basis>),
    Fourier(Arc<Sinusoids>),
    Random(RandomPatterns),
    Stack(Arc<Dense>),
    Operator(Arc<dyn LinearOperator>),
}

impl Camera {
    /// The first `count` patterns of a built-in set, with each Fourier phase step counted. `None`
    /// means the whole basis, or as many random patterns as pixels. Only seeded sets use `seed`.
    pub fn named(
        name: PatternName,
        height: usize,
        width: usize,
        count: Option<usize>,
        seed: u64,
    ) -> Result<Self> {
        Ok(Self { name: Some(name), ..name.camera(height, width, count, seed)? })
    }

    /// Your own count × height × width patterns, in any units.
    pub fn from_patterns(patterns: Stack) -> Result<Self> {
        Ok(Self::of(Set::Stack(Arc::new(Dense::new(patterns)?))))
    }

    /// The patterns and decoder in a file of DCAN weights. Without the `dcan` feature, an error.
    pub fn from_weights(path: impl AsRef<std::path::Path>) -> Result<Self> {
        #[cfg(feature = "dcan")]
        return Self::from_model(dcan::Model::load(path)?);
        #[cfg(not(feature = "dcan"))]
        Err(spi_core::Error::invalid(
            "weights",
            format!("{} needs the `dcan` feature", path.as_ref().display()),
        ))
    }

    /// Fourier patterns with your own frequencies, path or levels.
    pub fn from_sinusoids(patterns: Sinusoids) -> Self {
        Self::of(Set::Fourier(Arc::new(patterns)))
    }

    /// Any linear operator. One on several frames gets the video methods of like name.
    pub fn from_operator(operator: Arc<dyn LinearOperator>) -> Self {
        Self::of(Set::Operator(operator))
    }

    pub(super) fn of(set: Set) -> Self {
        Self {
            set,
            name: None,
            shown: None,
            paired: false,
            unipolar: false,
            stored: Arc::default(),
            #[cfg(feature = "dcan")]
            model: None,
        }
    }

    /// The same camera, with readings that alternate pattern and complement.
    ///
    /// A signed pattern P in [−w, w] is shown as (w + P)/2 and then (w − P)/2. One in [0, w] is
    /// shown as P and then w − P. An operator's readings are the differences of the pairs.
    pub fn paired(self) -> Self {
        Self { paired: true, unipolar: false, ..self }
    }

    /// The same camera, where each pattern P in [−1, 1] was shown as (1 + P)/2, with no complement.
    /// The signs are restored from the all-on reading or, without one, from the median reading.
    /// Patterns that are never negative were shown as they are.
    pub fn unipolar(self) -> Self {
        Self { unipolar: self.is_signed(), paired: false, ..self }
    }

    /// The same patterns, for captures that hold the readings (or pairs) of only those numbered
    /// `indices`, in that order. Repeats are averaged. Fast transforms still apply.
    ///
    /// The numbers count in [`patterns`](Self::patterns), so this replaces any earlier selection.
    pub fn select(self, indices: &[usize]) -> Result<Self> {
        check_indices(indices, self.pattern_count())?;
        Ok(Self { shown: Some(indices.into()), ..self })
    }

    /// The same patterns, for captures of `readings` raw readings: those of the first patterns.
    /// An odd count of paired readings, or more readings than patterns, is an error.
    pub fn for_readings(self, readings: usize) -> Result<Self> {
        if self.paired && readings % 2 == 1 {
            let (pairs, even) = (readings / 2, readings - 1);
            let problem = format!("{readings} is odd, and {pairs} pairs are {even} readings");
            return Err(spi_core::Error::mismatch("paired readings", problem));
        }
        let count = if self.paired { readings / 2 } else { readings };
        check_count(count, self.pattern_count())?;
        Ok(Self { shown: (count < self.pattern_count()).then(|| (0..count).collect()), ..self })
    }

    /// A set of only the patterns numbered `indices`, which must all differ, in that order. Unlike
    /// [`select`](Self::select), it numbers them anew. `None` unless they are a [`Basis`].
    pub fn reordered(&self, indices: &[usize]) -> Result<Option<Self>> {
        let Set::Basis(basis) = &self.set else { return Ok(None) };
        Ok(Some(Self { set: Set::Basis(basis.subset(indices)?), shown: None, ..self.clone() }))
    }

    /// The bytes of patterns that each plan for this camera stores, at most.
    pub fn stored_bytes(&self) -> u64 {
        let shown = self.shown.as_ref().map_or(self.pattern_count(), |shown| shown.len());
        let is_shared = self.shown.is_none() && (!self.paired || self.is_signed());
        let is_binary =
            |values: &[f32], range: [f32; 2]| values.iter().all(|value| range.contains(value));
        let bits = match &self.set {
            Set::Random(patterns) if patterns.range()[0] < 0.0 => 33,
            Set::Stack(stack)
                if !is_shared && !is_binary(stack.patterns().data(), stack.range()) =>
            {
                33
            }
            Set::Random(_) | Set::Stack(_) => 2,
            _ => 0,
        };
        (shown as u64).saturating_mul(self.scene_shape().len() as u64 * bits) / 8
    }

    /// The set's name, if it is built in.
    pub fn name(&self) -> Option<PatternName> {
        self.name
    }

    /// The patterns to show, whatever was selected; `None` for a bare operator.
    pub fn patterns(&self) -> Option<&dyn Patterns> {
        Some(match &self.set {
            Set::Basis(patterns) => &**patterns,
            Set::Fourier(patterns) => &**patterns,
            Set::Random(patterns) => patterns,
            Set::Stack(patterns) => &**patterns,
            Set::Operator(_) => return None,
        })
    }

    /// The frequencies and phases, if the patterns are Fourier ones.
    pub fn sinusoids(&self) -> Option<&Sinusoids> {
        if let Set::Fourier(patterns) = &self.set { Some(patterns) } else { None }
    }

    /// Whether readings alternate pattern and complement.
    pub fn is_paired(&self) -> bool {
        self.paired
    }

    /// Whether the patterns take negative values; a bare operator's may.
    pub fn is_signed(&self) -> bool {
        self.patterns().is_none_or(|patterns| patterns.range()[0] < 0.0)
    }

    /// The number of the pattern that lights the whole scene, if that is the first or zero frequency.
    pub fn all_on(&self) -> Option<usize> {
        if let Some(waves) = self.sinusoids() {
            let zero = waves.frequencies().iter().position(|f| f.down == 0 && f.across == 0);
            return zero.map(|zero| zero * waves.steps().count());
        }
        let (patterns, mut first) = (self.patterns()?, vec![0.0; self.scene_shape().len()]);
        patterns.fill(0, &mut first).ok()?;
        first.iter().all(|&value| value >= 0.999 * patterns.range()[1]).then_some(0)
    }

    /// The shape of a picture.
    pub fn scene_shape(&self) -> Shape {
        match (&self.set, self.patterns()) {
            (Set::Operator(operator), _) => operator.scene_shape(),
            (_, patterns) => patterns.map_or(Shape::image(0, 0), |set| set.shape().frame()),
        }
    }

    /// How many patterns the set has, whatever was selected.
    pub fn pattern_count(&self) -> usize {
        match (&self.set, self.patterns()) {
            (Set::Operator(operator), _) => operator.reading_shape().len(),
            (_, patterns) => patterns.map_or(0, |set| set.shape().frames),
        }
    }

    /// How many raw readings a capture has.
    pub fn reading_count(&self) -> usize {
        let shown = self.shown.as_ref().map_or(self.pattern_count(), |shown| shown.len());
        shown.saturating_mul(if self.paired { 2 } else { 1 })
    }

    /// The raw readings of a noiseless capture of `scene`.
    pub fn measure(&self, scene: &[f32]) -> Result<Vec<f32>> {
        check::length("scene", scene, self.scene_shape().len())?;
        Shape::vector(self.reading_count()).checked("readings")?;
        let mut readings = match &self.set {
            Set::Basis(operator) => operator.measure(scene)?,
            Set::Fourier(patterns) => patterns.measure(scene)?,
            Set::Stack(operator) => operator.measure(scene)?,
            Set::Operator(operator) => operator.measure(scene)?,
            Set::Random(patterns) => {
                let mut pattern = vec![0.0; scene.len()];
                let reading = |index| {
                    patterns.fill(index, &mut pattern)?;
                    Ok(vector::dot(&pattern, scene) as f32)
                };
                (0..self.pattern_count()).map(reading).collect::<Result<_>>()?
            }
        };
        if let Some(shown) = &self.shown {
            readings = shown.iter().map(|&index| readings[index]).collect();
        }
        if !self.paired && !self.unipolar {
            return Ok(readings);
        }
        let [black, white] = self.patterns().map_or([-1.0, 1.0], Patterns::range);
        let total = white * vector::sum(scene) as f32;
        let lit = |reading: f32| if black < 0.0 { (total + reading) / 2.0 } else { reading };
        let halves = 1 + usize::from(self.paired);
        Ok(readings
            .into_iter()
            .map(lit)
            .flat_map(|lit| [lit, total - lit].into_iter().take(halves))
            .collect())
    }
}
