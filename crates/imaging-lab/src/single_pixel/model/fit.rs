//! Whether the readings are those of the stated patterns at all.

use super::super::sequence::Sequence;
use super::super::{Setup, Showing, Source};
use super::evidence::{Cost, Evidence, PRICE, weights};
use super::series::quantum;
use super::ties;
use crate::{Design, Result};
use imaging_kernels::statistics::{mean, median, robust_deviation};
use imaging_kernels::{parallel, vector};
use imaging_methods::nonlocal::Effort;
use imaging_methods::single_pixel::{Camera, Method, Options, PatternName};
use rayon::prelude::*;
use spi_core::{Capture, Control, Error, Setting};

/// Fewer readings prove nothing.
const FEWEST: usize = 48;
/// The nats that unrelated readings gain once in a hundred captures: by the slowest cosines, and by
/// the bands of a picture, which have more to fit with.
const CHANCE: [f64; 2] = [3.0, 20.0];

/// Whether readings can be those of the patterns.
pub enum Verdict {
    /// They can. This is the share of their variation that the patterns predict, if they can tell.
    Fits(Option<f32>),
    Refused(Error),
}

/// Judges the `frames` of one capture.
pub fn test(setup: &Setup, evidence: &mut Evidence, frames: &[f32]) -> Result<Verdict> {
    let count = evidence.operator().reading_shape().len();
    if count < FEWEST {
        return Ok(Verdict::Fits(None));
    }
    let cost = evidence.cost(frames)?;
    let force = Setting::Force.pass().when("to go on");
    let name = evidence.camera.name();
    let seeded = name == Some(PatternName::HadamardScrambled);
    let ordered = !seeded && (evidence.shows_picture() || evidence.orthogonal && name.is_some());
    // Part of a basis that resolves only one direction shows no picture to compare with others.
    if let Source::Named(design) = &setup.patterns
        && (seeded || evidence.shows_picture())
        && let Some((name, remedy)) = likelier_order(design, evidence, frames, cost)?
    {
        let problem = format!("the readings make a far likelier picture in the order of {name}");
        return Ok(Verdict::Refused(Error::mismatch("patterns", problem).or(remedy).or(force)));
    }
    if matches!(name, Some(PatternName::Hadamard(_)))
        && let Some(grid) = evidence.operator().grid()
        && ties::are_misplaced(&grid, evidence.camera.scene_shape(), &evidence.convert(frames)?)?
    {
        let problem = "the picture is too rough for its spectrum, so equally fine patterns were shown in another order (programs differ in how they sort such ties), or readings slipped";
        let order = Setting::Order.pass().when("with the list of what was shown");
        return Ok(Verdict::Refused(Error::mismatch("patterns", problem).or(order).or(force)));
    }
    if cost.structure > CHANCE[usize::from(evidence.shows_picture())] {
        return Ok(Verdict::Fits(Some(1.0 - (-2.0 * cost.structure / count as f64).exp() as f32)));
    }
    // A basis in order fits anything. Noise alone, or a flat scene, is the same under any patterns.
    let read = weights(frames);
    let noise = setup
        .options
        .noise
        .given()?
        .or(evidence.front.raw_noise(Capture::new(frames).with_weights(&read)));
    // Whole counts have at least the noise of photons. Finely digitised readings have far less.
    let photons = (quantum(frames) * mean(frames.iter().map(|y| y.max(0.0))) as f32).sqrt();
    let counted = f64::from(photons * evidence.front.noise_gain()).powi(2) < 1.5 * cost.variance;
    let unknown = noise.is_none();
    let noise = f64::from(
        noise.unwrap_or(if counted { photons } else { 0.0 }) * evidence.front.noise_gain(),
    );
    let mut readings = evidence.convert(frames)?;
    let level = evidence.remove_flat(&mut readings, false);
    // Where nothing tells the noise, a contrast of up to a seventh may be that alone.
    let faint = seeded
        && unknown
        && cost.variance
            < 0.02 * f64::from(level).powi(2) * evidence.camera.scene_shape().len() as f64;
    if ordered || faint || cost.variance < 2.0 * noise * noise {
        return Ok(Verdict::Fits(None));
    }
    if let Some(fit) = predicts(evidence, frames)? {
        return Ok(Verdict::Fits(Some(fit)));
    }
    let problem = "they explain the readings no better than chance, so they are not the patterns that were shown, or not in this order, or noise hides the scene";
    let mut error = Error::mismatch("patterns", problem).or(Setting::Patterns.check());
    if matches!(setup.patterns, Source::Named(_)) {
        error = error.or(Setting::Seed.check());
    }
    Ok(Verdict::Refused(error.or(Setting::Size.check()).or(Setting::Paired.check()).or(force)))
}

/// The share of the variation that the default method predicts in held-out readings, if that is
/// beyond chance. It finds scenes of points and lines, of which a smooth picture explains nothing.
fn predicts(evidence: &mut Evidence, frames: &[f32]) -> Result<Option<f32>> {
    let (operator, mut readings) = (evidence.operator(), evidence.convert(frames)?);
    let options = Options { effort: Effort::Low, ..Options::default() };
    let mut solver = Method::Auto.plan(&Camera::from_operator(operator.clone()), &options)?;
    let (mut picture, mut predicted) =
        (vec![0.0; operator.scene_shape().len()], vec![0.0; readings.len()]);
    // An eighth at a time, until a few hundred readings are predicted.
    let folds = (2048 / readings.len()).clamp(1, 8);
    for fold in 0..folds {
        let held = |k: &usize| *k > 0 && k % 8 == fold;
        let mut weights = weights(&readings);
        (0..readings.len()).filter(held).for_each(|k| weights[k] = 0.0);
        solver.solve(
            Capture::new(&readings).with_weights(&weights),
            &mut picture,
            &mut Control::default(),
        )?;
        let fitted = operator.measure(&picture)?;
        (0..readings.len()).filter(held).for_each(|k| predicted[k] = fitted[k]);
    }
    let mut count = 0.0;
    for (k, (y, guess)) in readings.iter_mut().zip(&mut predicted).enumerate() {
        match k > 0 && k % 8 < folds && !y.is_nan() {
            true => count += 1.0,
            false => (*y, *guess) = (f32::NAN, f32::NAN),
        }
    }
    for values in [&mut readings, &mut predicted] {
        evidence.remove_flat(values, true);
        vector::normalise(values);
    }
    let likeness = vector::dot(&readings, &predicted);
    Ok((likeness * f64::sqrt(count) > 3.0).then_some((likeness * likeness) as f32))
}

/// Another order of the same basis in which `frames` make a far likelier picture than they do in
/// their `own`, and the remedy that chooses it.
fn likelier_order(
    design: &Design,
    evidence: &mut Evidence,
    frames: &[f32],
    own: Cost,
) -> Result<Option<(&'static str, spi_core::Remedy)>> {
    let is_walsh = |name: PatternName| {
        matches!(
            name,
            PatternName::Hadamard(_) | PatternName::HadamardGraded | PatternName::HadamardScrambled
        )
    };
    let design = Design { size: Some(evidence.camera.scene_shape()), ..design.clone() };
    let rivals: Vec<_> = match design.name {
        name if name.steps().is_some() => fourier_spi::Path::ALL
            .iter()
            .map(|&(name, path)| {
                (name, Setting::Path, Design { path: Some(path), ..design.clone() })
            })
            .collect(),
        own if is_walsh(own) => {
            (PatternName::ALL.iter().filter(|(_, name)| is_walsh(*name) && *name != own))
                .map(|&(text, name)| (text, Setting::Patterns, Design { name, ..design.clone() }))
                .collect()
        }
        _ => Vec::new(),
    };
    let count = evidence.operator().reading_shape().len() as f64;
    let (mut best, mut found) = (own.structure.max(0.0) + 4.0 * PRICE + 0.02 * count, None);
    let (showing, halves) = (evidence.showing, 1 + usize::from(evidence.camera.is_paired()));
    let cost = |rival: &Design| {
        let camera = showing.apply(rival.camera(Some(frames.len() / halves)).ok()?);
        Some(Evidence::new(camera, showing).and_then(|mut evidence| evidence.cost(frames)))
    };
    // Three to a task, since each holds several pictures in memory while it runs.
    let mut costs = Vec::from_iter(rivals.iter().map(|_| None));
    let tasks = costs.par_chunks_mut(3).zip(rivals.par_chunks(3));
    parallel::for_each(evidence.camera.scene_shape().len(), tasks, |(costs, rivals)| {
        costs.iter_mut().zip(rivals).for_each(|(slot, (.., rival))| *slot = cost(rival));
    });
    for ((name, setting, rival), cost) in rivals.into_iter().zip(costs) {
        let Some(cost) = cost.transpose()? else { continue };
        // Stripes and symmetric targets make a simpler picture in some wrong orders, but not one
        // with flat parts and edges where the right order shows none.
        let margin = if differ_in_ties(design.name, rival.name) { 1.0 } else { 3.0 };
        if cost.structure > best && cost.unevenness > PRICE + margin * own.unevenness {
            (best, found) = (cost.structure, Some((name, setting.to(name))));
        }
    }
    Ok(found)
}

/// Whether two orders differ only among equally fine patterns. The wrong one then keeps much of a
/// picture's structure.
fn differ_in_ties(a: PatternName, b: PatternName) -> bool {
    use spi_core::patterns::Order::{Blocks, CakeCutting, DeepInverseZigZag, ZigZag};
    let kin = [[ZigZag, DeepInverseZigZag], [CakeCutting, Blocks]]
        .map(|kin| kin.map(PatternName::Hadamard));
    kin.iter().any(|kin| kin.contains(&a) && kin.contains(&b))
}

/// Fails if `first` was plainly shown in another way than `sequence` says.
pub fn check_showing(setup: &Setup, sequence: &Sequence, first: &[f32]) -> Result<()> {
    let camera = &sequence.camera;
    match sequence.showing {
        _ if first.len() < FEWEST || camera.sinusoids().is_some() => Ok(()),
        Showing::Plain if camera.is_signed() && setup.offset.is_none() => {
            check_both_signs(first, camera)
        }
        Showing::Paired if camera.all_on() == Some(0) => check_first_pair(first),
        _ => Ok(()),
    }
}

/// Fails if readings cluster far from zero, as light does, and the signed patterns do not explain it.
fn check_both_signs(readings: &[f32], camera: &Camera) -> Result<()> {
    let cluster = |readings: &[f32]| {
        let values = || readings.iter().filter(|reading| !reading.is_nan()).map(|&y| f64::from(y));
        let centre = median(values());
        let strays = values().filter(|value| value * centre <= 0.0).count();
        let spread = robust_deviation(values().map(|value| value - centre)) / centre.abs();
        (strays <= readings.len() / FEWEST).then_some((centre, spread))
    };
    if let Some((centre, 1e-5..0.25)) = cluster(readings)
        && cluster(&camera.measure(&vec![1.0; camera.scene_shape().len()])?).is_none()
    {
        let error = Error::ambiguous(
            "readings",
            format!("they lie near {centre:.4e}, but signed patterns give both signs"),
        )
        .or(Setting::Paired.pass().when("if they alternate pattern and complement"))
        .or(Setting::Unipolar.pass().when("if −1 was shown as 0"))
        .or(Setting::Offset.pass().when("to fit a constant"))
        .or(Setting::NoOffset.pass());
        return Err(error.into());
    }
    Ok(())
}

/// Fails if the all-on pattern stands out, but its complement reads like any other frame.
fn check_first_pair(readings: &[f32]) -> Result<()> {
    let usual = median(readings.iter().map(|&reading| f64::from(reading))) as f32;
    let distances: Vec<f32> = readings.iter().map(|reading| (reading - usual).abs()).collect();
    let stands_out = distances[1..].iter().all(|&distance| distance < distances[0]);
    if stands_out && readings[1] != 0.0 && distances[1] < 0.2 * distances[0] {
        let problem = format!(
            "the second should be the dark complement of the all-on pattern, but {} is like the rest",
            readings[1]
        );
        return Err(Error::mismatch("paired readings", problem)
            .or(Setting::Paired.leave_out())
            .or(Setting::Unipolar.pass())
            .or(Setting::Split.pass())
            .or(Setting::Complement.to("after").when("if they follow all patterns"))
            .into());
    }
    Ok(())
}
