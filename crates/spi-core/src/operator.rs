//! The camera as a linear map.

use crate::random::{Random, white_noise};
use crate::{Result, Shape, TemporalMask, check};
use imaging_kernels::vector;

/// A camera: the linear map y = A·x from a scene to its readings.
///
/// The two shapes, [`forward`](Self::forward) and [`adjoint`](Self::adjoint) are enough for every
/// iterative solver. Offsets, noise and calibration stay outside.
///
/// The optional methods are *capabilities*: structure that any operator may declare. Solvers probe
/// for a diagonal A·Aᵀ and for coded-exposure masks where those are not declared, so declaring
/// them only shortens planning.
pub trait LinearOperator: Send + Sync {
    /// The shape of x.
    fn scene_shape(&self) -> Shape;

    /// The shape of y.
    fn reading_shape(&self) -> Shape;

    /// Overwrites `readings` with A·`scene`. `scratch` has at least
    /// [`scratch_len`](Self::scratch_len) values, of any content.
    fn forward(&self, scene: &[f32], readings: &mut [f32], scratch: &mut [f32]) -> Result<()>;

    /// Overwrites `scene` with Aᵀ·`readings`. `scratch` is as for [`forward`](Self::forward).
    fn adjoint(&self, readings: &[f32], scene: &mut [f32], scratch: &mut [f32]) -> Result<()>;

    /// Values of scratch space that `forward` and `adjoint` need.
    fn scratch_len(&self) -> usize {
        0
    }

    /// The diagonal of A·Aᵀ, if that matrix is diagonal. Solvers then project exactly.
    /// A zero marks a reading that sees nothing.
    fn gram_diagonal(&self) -> Option<&[f32]> {
        None
    }

    /// An upper bound on the spectral norm ‖A‖, if one is known. See [`operator_norm`].
    fn norm_bound(&self) -> Option<f32> {
        Some(self.gram_diagonal()?.iter().copied().fold(0.0, f32::max).sqrt())
    }

    /// The masks, if each reading is a weighted sum of the frames at its own pixel. The mixture
    /// methods need them, and the others then work pixel by pixel. See [`TemporalMask::of`].
    fn coded_exposure(&self) -> Option<TemporalMask> {
        None
    }

    /// The patterns as products of a wave down and a wave across, if they are such and their rows
    /// are orthogonal. The Wiener estimate then has a closed form.
    fn grid(&self) -> Option<crate::patterns::Grid> {
        None
    }

    /// Checks the three slices of a `forward` or `adjoint` call; for implementations.
    fn check_lengths(&self, scene: &[f32], readings: &[f32], scratch: &[f32]) -> Result<()> {
        check::length("scene", scene, self.scene_shape().len())?;
        check::length("readings", readings, self.reading_shape().len())?;
        check::length(
            "scratch",
            &scratch[..scratch.len().min(self.scratch_len())],
            self.scratch_len(),
        )
    }

    /// A·`scene` in a new vector: a noiseless capture.
    fn measure(&self, scene: &[f32]) -> Result<Vec<f32>> {
        let mut readings = vec![0.0; self.reading_shape().checked("readings")?.len()];
        self.forward(scene, &mut readings, &mut vec![0.0; self.scratch_len()])?;
        Ok(readings)
    }

    /// Aᵀ·`readings` in a new vector.
    fn back_project(&self, readings: &[f32]) -> Result<Vec<f32>> {
        let mut scene = vec![0.0; self.scene_shape().checked("scene")?.len()];
        self.adjoint(readings, &mut scene, &mut vec![0.0; self.scratch_len()])?;
        Ok(scene)
    }
}

impl std::fmt::Debug for dyn LinearOperator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "LinearOperator({} to {})", self.scene_shape(), self.reading_shape())
    }
}

/// A bound on ‖A‖: the operator's own, or 2% above the estimate of Lanczos's iteration on AᵀA.
pub fn operator_norm(operator: &dyn LinearOperator) -> Result<f32> {
    if let Some(bound) = operator.norm_bound() {
        return Ok(bound);
    }
    let mut readings = vec![0.0; operator.reading_shape().checked("readings")?.len()];
    let mut scratch = vec![0.0; operator.scratch_len()];
    power_iteration(operator.scene_shape().checked("scene")?.len(), |scene| {
        operator.forward(scene, &mut readings, &mut scratch)?;
        vector::normalise(&mut readings);
        operator.adjoint(&readings, scene, &mut scratch)
    })
}

/// 2% above the estimate of ‖A‖ from the powers of AᵀA, by Lanczos's (1950) iteration on
/// scenes of `len` values. `step` replaces a
/// scene x with Aᵀ·A·x / ‖A·x‖.
#[doc(hidden)]
pub fn power_iteration(len: usize, mut step: impl FnMut(&mut [f32]) -> Result<()>) -> Result<f32> {
    // The offset gives the start a share of the flat scene, which 0/1 patterns see best.
    let mut scene: Vec<f32> = white_noise(len, 0).iter().map(|value| value + 0.35).collect();
    vector::normalise(&mut scene);
    let (mut earlier, mut next) = (vec![0.0; len], vec![0.0; len]);
    // The rows of a tridiagonal matrix: each one's diagonal entry, and the entry before that.
    let (mut rows, mut link, mut norm) = (Vec::new(), 0.0, 0.0);
    for round in 0..100 {
        next.copy_from_slice(&scene);
        step(&mut next)?;
        // ‖A·x‖, whose square is xᵀ·AᵀA·x.
        let gain = vector::dot(&scene, &next);
        check::non_negative("the operator's norm", gain.abs() as f32)?;
        if gain == 0.0 {
            break;
        }
        rows.push([gain * gain, link]);
        vector::update(&mut next, &scene, &earlier, |next, x, earlier| {
            next - gain as f32 * x - (link / gain) as f32 * earlier
        });
        link = gain * f64::from(vector::normalise(&mut next));
        let previous = std::mem::replace(&mut norm, largest_eigenvalue(&rows).sqrt());
        // The directions so far may span all that there is to see, up to rounding.
        if link.abs() <= 1e-5 * norm * norm || round >= 10 && norm - previous <= 1e-3 * norm {
            break;
        }
        (earlier, scene, next) = (scene, next, earlier);
    }
    Ok(1.02 * norm as f32)
}

/// That of the symmetric tridiagonal matrix T with these `rows`, by bisection: it is below t if all
/// pivots of t·I − T are positive.
fn largest_eigenvalue(rows: &[[f64; 2]]) -> f64 {
    let mut range = [0.0, 3.0 * rows.as_flattened().iter().fold(0.0, |most, x| x.abs().max(most))];
    for _ in 0..24 {
        let middle = range[0].midpoint(range[1]);
        let pivot = |last: f64, [diagonal, link]: &[f64; 2]| {
            Some(middle - diagonal - link * link / last).filter(|&pivot| pivot > 0.0)
        };
        range[usize::from(rows.iter().try_fold(1.0, pivot).is_some())] = middle;
    }
    range[1]
}

/// The diagonal of A·Aᵀ if that matrix is diagonal, whether or not the operator declares it.
#[doc(hidden)]
pub fn find_gram_diagonal(operator: &dyn LinearOperator) -> Result<Option<Vec<f32>>> {
    let count = operator.reading_shape().checked("readings")?.len();
    if let Some(declared) = operator.gram_diagonal() {
        check::length("the Gram diagonal", declared, count)?;
        return Ok(Some(declared.to_vec()));
    }
    // A·Aᵀ times ones is its diagonal, if a random vector is scaled by the same numbers.
    let times = |readings: &[f32]| operator.measure(&operator.back_project(readings)?);
    let probe = white_noise(count, 1);
    let (diagonal, image) = (times(&vec![1.0; count])?, times(&probe)?);
    check::finite("the camera's response", &image)?;
    let scaled = |k: usize| (image[k] - diagonal[k] * probe[k]).abs() <= 5e-5 * diagonal[k];
    Ok((0..count).all(scaled).then_some(diagonal))
}

/// The adjoint test: |⟨Ax, y⟩ − ⟨x, Aᵀy⟩|, relative to ‖Ax‖·‖y‖/√len(y), for seeded random x and y.
///
/// It is below about 10⁻⁴ when `adjoint` is the transpose of `forward`, and near 1 when it is not.
/// Outputs and scratch start as NaN, so an operator that reads them gives NaN.
///
/// ```
/// use spi_core::{Shape, TemporalMask, adjoint_mismatch};
///
/// let camera = TemporalMask::bernoulli(Shape::video(3, 5, 7), 1)?;
/// assert!(adjoint_mismatch(&camera, 0)? < 1e-4);
/// # Ok::<(), spi_core::Error>(())
/// ```
pub fn adjoint_mismatch(operator: &dyn LinearOperator, seed: u64) -> Result<f64> {
    let mut random = Random::new(seed);
    let mut draw =
        |shape: Shape| -> Vec<f32> { (0..shape.len()).map(|_| random.normal()).collect() };
    let x = draw(operator.scene_shape().checked("scene")?);
    let y = draw(operator.reading_shape().checked("readings")?);
    let dirty = |len| vec![f32::NAN; len];
    let (mut ax, mut aty) = (dirty(y.len()), dirty(x.len()));
    operator.forward(&x, &mut ax, &mut dirty(operator.scratch_len()))?;
    operator.adjoint(&y, &mut aty, &mut dirty(operator.scratch_len()))?;
    let size = |a: &[f32], b: &[f32]| vector::dot(a, a).sqrt() * f64::from(vector::rms(b));
    let scale = size(&ax, &y).max(size(&aty, &x)).max(f64::MIN_POSITIVE);
    Ok((vector::dot(&ax, &y) - vector::dot(&x, &aty)).abs() / scale)
}
