//! Simulated cameras, scenes, noise and faults, drawn at random.

use anyhow::Result;
use compressive_imaging::lab::Design;
use compressive_imaging::lab::single_pixel::{Setup, Showing, Source};
use compressive_imaging::methods::single_pixel::{Camera, FrontEnd};
use compressive_imaging::patterns::Grid;
use compressive_imaging::random::Random;
use compressive_imaging::scenes::Target;
use compressive_imaging::{Shape, Stack, noise, solvers};
use imaging_benches::data;
use imaging_kernels::statistics::mean;
use imaging_kernels::vector;
use std::f32::consts::TAU;

/// The ordered sets, the seeded ones that give light, and the rest.
pub const SETS: &[&str] = &[
    "hadamard-zigzag",
    "hadamard-cake",
    "hadamard-natural",
    "dct",
    "fourier-4",
    "fourier-3",
    "fourier-2",
    "hadamard-scrambled",
    "random-binary",
    "random-grey",
    "dcan-binary",
];

/// A camera, and how its patterns are shown.
pub struct Rig {
    pub name: &'static str,
    pub side: usize,
    pub design: Design,
    pub camera: Camera,
    share: f32,
    showing: Showing,
}

impl Rig {
    /// With this `share` of a basis. Sinusoids need no complements, and 0/1 patterns are unipolar already.
    pub fn new(
        name: &'static str,
        side: usize,
        share: f32,
        showing: Showing,
        seed: u64,
    ) -> Result<Self> {
        let design = Design { seed, ..Design::new(name.parse()?, side, side) };
        let whole = design.camera(None)?;
        let steps = whole.sinusoids().map_or(1, |waves| waves.steps().count());
        let share = if name.starts_with("dcan") { 1.0 } else { share };
        let camera = design
            .camera(Some((share * (whole.pattern_count() / steps) as f32) as usize * steps))?;
        let (showing, camera) = match showing {
            Showing::Paired if steps == 1 => (showing, camera.paired()),
            Showing::Unipolar if camera.is_signed() => (showing, camera.unipolar()),
            _ => (Showing::Plain, camera),
        };
        Ok(Self { name, side, design, camera, share, showing })
    }

    pub fn setup(&self) -> Setup {
        Setup { showing: self.showing, ..Setup::new(Source::Named(self.design.clone())) }
    }

    /// Whether the readings come in groups with a steady sum, in words.
    pub fn sums(&self) -> &'static str {
        let grouped = self.camera.is_paired() || ["fourier-3", "fourier-4"].contains(&self.name);
        if grouped { "pairs or phases" } else { "no pairs" }
    }

    /// The noise on a reading that would stand at `level` on the pixels of a whole basis.
    fn sigma(&self, level: f32) -> Result<f32> {
        let (front, mut random) = (FrontEnd::new(&self.camera)?, Random::new(0));
        let white: Vec<f32> = (0..self.side * self.side).map(|_| random.normal()).collect();
        Ok(level * vector::rms(&front.operator().measure(&white)?) / front.noise_gain())
    }

    /// `readings` as if equally fine patterns had been shown in a random order, where this rig's
    /// order has such ties.
    pub fn with_ties_shuffled(&self, readings: &[f32], seed: u64) -> Result<Option<Vec<f32>>> {
        let fineness: fn([u32; 2]) -> u32 = match self.name {
            "hadamard-cake" => |[i, j]| (i + 1) * (j + 1),
            "hadamard-zigzag" => |[i, j]| i + j,
            _ => return Ok(None),
        };
        let Some(Grid { mut terms, .. }) = FrontEnd::new(&self.camera)?.operator().grid() else {
            return Ok(None);
        };
        let halves = readings.len() / terms.len();
        Random::new(seed).shuffle(&mut terms);
        terms.sort_by_key(|term| fineness(term.cell));
        let own =
            terms.iter().flat_map(|term| &readings[term.reading as usize * halves..][..halves]);
        Ok(Some(own.copied().collect()))
    }

    /// The mean gradient of each reading's pattern, over the largest.
    fn fineness(&self) -> Result<Vec<f32>> {
        let patterns = self
            .camera
            .patterns()
            .map_or(Stack::zeros(Shape::image(1, 1)), |set| set.to_stack())?;
        let shape = patterns.shape().frame();
        let all = patterns
            .frames()
            .map(|pattern| solvers::total_variation(pattern, shape))
            .collect::<Result<Vec<_>, _>>()?;
        let (most, halves) =
            (all.iter().fold(0.0, |a: f64, &b| a.max(b)), 1 + usize::from(self.camera.is_paired()));
        Ok(all.iter().flat_map(|own| vec![(own / most) as f32; halves]).collect())
    }
}

impl std::fmt::Display for Rig {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} {:.0}% {:?}", self.name, self.side, 100.0 * self.share, self.showing)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    Nothing,
    /// Steady or drifting, up to 30% of the scene's light.
    RoomLight,
    /// Fine patterns lose up to half of their light.
    PatternLight,
    /// The detector saturates, by up to 30% at full light.
    BentDetector,
    /// 1 to 30 a reading.
    FewPhotons,
    /// A reading is lost, or read twice.
    Slip,
    /// One reading gains a quarter of the scene's light, or up to a thousand times that.
    Spike,
    /// All readings are 1 to 8 steps late.
    Shift,
    /// Two readings in a row are dark.
    Dropout,
    /// By 10 to 30%.
    LampFalls,
    LampRises,
}

impl Fault {
    pub const HARMLESS: &[Self] =
        &[Self::RoomLight, Self::PatternLight, Self::BentDetector, Self::FewPhotons, Self::Nothing];
    pub const TO_CORRECT: &[Self] = &[
        Self::Slip,
        Self::Spike,
        Self::RoomLight,
        Self::Shift,
        Self::Dropout,
        Self::LampFalls,
        Self::LampRises,
    ];
}

/// The source of all chance, and the photographs.
pub struct Dice {
    pub random: Random,
    photographs: Stack,
    crops: Vec<(String, Stack)>,
}

impl Dice {
    /// To `train` on, the photographs come from the training sets in place of the test sets.
    pub fn new(seed: u64, train: bool) -> Result<Self> {
        let photographs = data::stl10(if train { "train" } else { "test" })?;
        let crops = if train { data::train400(10)? } else { data::set11()? };
        Ok(Self { random: Random::new(seed), photographs, crops })
    }

    fn pick<T: Copy>(&mut self, among: &[T]) -> T {
        among[self.random.below(among.len())]
    }

    fn between(&mut self, low: f32, high: f32) -> f32 {
        low + (high - low) * self.random.uniform()
    }

    /// One of 32×32 or 64×64 pixels; stored random patterns, which are slow, have 24×24.
    pub fn rig(
        &mut self,
        sets: &[&'static str],
        shares: &[f32],
        showings: &[Showing],
    ) -> Result<Rig> {
        let (name, side) = (self.pick(sets), self.pick(&[32, 32, 64]));
        let side = if name.starts_with("random") {
            24
        } else if name.starts_with("dcan") {
            64
        } else {
            side
        };
        Rig::new(name, side, self.pick(shares), self.pick(showings), self.random.word().into())
    }

    /// A kind of scene, and one of that kind: a target, an STL-10 picture or a crop of a larger one.
    pub fn scene(&mut self, side: usize) -> Result<(&'static str, Vec<f32>)> {
        let (kind, shape) = (self.random.below(Target::ALL.len() + 2), Shape::image(side, side));
        if let Some(&(name, target)) = Target::ALL.get(kind) {
            return Ok((name, target.draw(side, side, self.random.word().into())?.into_data()));
        }
        let (name, all) = match kind == Target::ALL.len() {
            true => ("STL-10", &self.photographs),
            false => ("crops", &self.crops[self.random.below(self.crops.len())].1),
        };
        let Shape { frames, width, .. } = all.shape();
        let [frame, top, left] =
            [frames, width - side + 1, width - side + 1].map(|bound| self.random.below(bound));
        Ok((
            name,
            Stack::from_fn(shape, |_, y, x| {
                all.data()[(frame * width + top + y) * width + left + x]
            })?
            .into_data(),
        ))
    }

    /// A noise level on pixels: 0 one time in eight, and otherwise from 0.0003 to 0.3.
    pub fn level(&mut self) -> f32 {
        f32::from(self.random.below(8) > 0) * 0.3 * 10f32.powf(self.between(-3.0, 0.0))
    }

    /// Readings with Gaussian noise, or as photon `counts`, and the noise's standard deviation.
    pub fn noisy(
        &mut self,
        rig: &Rig,
        scene: &[f32],
        level: f32,
        counts: bool,
    ) -> Result<(Vec<f32>, f32)> {
        let (sigma, seed) = (rig.sigma(level)?, self.random.word().into());
        // Signed readings are differences of two counts.
        let subtracts = counts && rig.showing == Showing::Plain && rig.camera.is_signed();
        let mut readings = if subtracts { rig.camera.clone().paired() } else { rig.camera.clone() }
            .measure(scene)?;
        if counts && sigma > 0.0 {
            readings.iter_mut().for_each(|light| *light = light.max(0.0));
            let light = mean(readings.iter().copied()) as f32 * if subtracts { 2.0 } else { 1.0 };
            noise::add_poisson(&mut readings, light / (sigma * sigma), seed)?;
        } else {
            noise::add_gaussian(&mut readings, if subtracts { 0.0 } else { sigma }, seed)?;
        }
        Ok((
            if subtracts {
                readings.chunks(2).map(|pair| pair[0] - pair[1]).collect()
            } else {
                readings
            },
            sigma,
        ))
    }

    /// A sound capture, and the same with `fault`.
    pub fn spoilt(
        &mut self,
        rig: &Rig,
        scene: &[f32],
        level: f32,
        fault: Fault,
    ) -> Result<[Vec<f32>; 2]> {
        let (mut light, total) = (rig.camera.measure(scene)?, vector::sum(scene) as f32);
        let (len, mut errors) = (light.len(), vec![0.0; light.len()]);
        noise::add_gaussian(&mut errors, rig.sigma(level)?, self.random.word().into())?;
        let with_errors =
            |light: &[f32]| -> Vec<f32> { light.iter().zip(&errors).map(|(y, e)| y + e).collect() };
        let (sound, size) = (with_errors(&light), self.between(0.1, 0.3));
        let (form, cycles) = (self.random.below(5), self.between(0.5, 2.5));
        let fineness = if fault == Fault::PatternLight { rig.fineness()? } else { Vec::new() };
        for (k, y) in light.iter_mut().enumerate() {
            let t = k as f32 / len as f32;
            let course =
                [t, 1.0 - (-4.0 * t).exp(), 1.0 - t, 1.0, 0.5 + 0.5 * (TAU * cycles * t).sin()];
            *y = match fault {
                Fault::RoomLight => *y + size * total * course[form],
                Fault::PatternLight => *y * (1.0 - 1.6 * size * fineness[k]),
                Fault::BentDetector => *y * (1.0 - size * *y / total),
                Fault::LampFalls => *y * (1.0 - size * course[form % 2]),
                Fault::LampRises => *y * (1.0 + size * course[form % 2]),
                _ => y.max(0.0),
            };
        }
        let (mut spoilt, place) = (with_errors(&light), len / 20 + self.random.below(len * 9 / 10));
        match fault {
            Fault::FewPhotons => {
                spoilt = light;
                noise::add_poisson(
                    &mut spoilt,
                    2.0 * self.pick(&[1.0, 3.0, 10.0, 30.0]) / total,
                    self.random.word().into(),
                )?;
            }
            Fault::Slip if self.random.bit() => spoilt.copy_within(place + 1.., place),
            Fault::Slip => spoilt.copy_within(place..len - 1, place + 1),
            Fault::Spike => spoilt[place] += 0.25 * total * self.pick(&[1.0, 4.0, 20.0, 1000.0]),
            Fault::Shift => spoilt.rotate_right(self.pick(&[1, 1, 2, 3, 8])),
            Fault::Dropout => spoilt[place..place + 2].fill(0.0),
            _ => {}
        }
        Ok([sound, spoilt])
    }
}
