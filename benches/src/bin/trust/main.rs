//! Whether single-pixel pictures can be trusted: the default method, the corrections and the test
//! of fit, on many kinds of scene, pattern, noise and fault. Each table gives the worst case too.

mod rig;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use compressive_imaging::lab::single_pixel::{Readings, Setup, Showing, Source};
use compressive_imaging::lab::{Design, Job};
use compressive_imaging::methods::single_pixel::{Camera, Method, Options};
use compressive_imaging::scenes::Target;
use compressive_imaging::{Capture, Control, Noise, Reconstructor};
use rig::{Dice, Fault, Rig, SETS};
use std::collections::BTreeMap;

/// How far the single-pixel defaults can be trusted. Scores are in dB, unclipped, and capped at 45.
#[derive(Parser)]
struct Arguments {
    /// The tables to make [default: all]
    tables: Vec<Table>,
    /// Captures in a table, or for each fault a tenth of that
    #[arg(long, default_value_t = 300)]
    captures: usize,
    /// Picks the scenes, patterns and noise
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Take the photographs from the training sets, for tuning
    #[arg(long)]
    train: bool,
    /// Also list each capture that misses its target
    #[arg(long)]
    misses: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Table {
    /// The default against the best of direct, wiener, tv and itself, all told the true noise
    Methods,
    /// The corrections against none, where light misbehaves in ways that need none
    Harm,
    /// Captures with a fault against the same without it
    Faults,
    /// The light that bright spots keep under strong noise
    Light,
    /// Refusals of right and wrong patterns
    Fit,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let all = Table::value_variants();
    for table in if arguments.tables.is_empty() { all } else { &arguments.tables } {
        let (dice, count) = (&mut Dice::new(arguments.seed, arguments.train)?, arguments.captures);
        let mut rows = Rows { rows: BTreeMap::new(), lists: arguments.misses };
        let (title, limits) = match table {
            Table::Methods => {
                (methods(dice, count, &mut rows).map(|()| "dB behind the best")?, [1.0, 3.0])
            }
            Table::Harm => {
                (harm(dice, count, &mut rows).map(|()| "dB lost to corrections")?, [0.5, 3.0])
            }
            Table::Faults => {
                (faults(dice, count / 10, &mut rows).map(|()| "dB lost to a fault")?, [3.0, 10.0])
            }
            Table::Light => {
                (light(dice, count / 3, &mut rows).map(|()| "% of the light lost")?, [15.0, 30.0])
            }
            Table::Fit => (
                fit(dice, count / 2, &mut rows).map(|()| "1 if wrongly refused or passed")?,
                [0.0, 1.0],
            ),
        };
        rows.print(title, limits);
    }
    Ok(())
}

/// Losses under the names of their rows, each with the capture that it came from.
struct Rows {
    rows: BTreeMap<String, Vec<(f64, String)>>,
    lists: bool,
}

impl Rows {
    fn add(&mut self, names: &[String], loss: f64, capture: &str) {
        names.iter().for_each(|name| {
            self.rows.entry(name.clone()).or_default().push((loss, capture.into()))
        });
    }

    fn print(&self, title: &str, limits @ [low, high]: [f64; 2]) {
        println!(
            "\n| {title} | Captures | Mean | Over {low} | Over {high} | Worst |\n|{}",
            "---|".repeat(6)
        );
        for (name, losses) in &self.rows {
            let values = || losses.iter().map(|loss| loss.0);
            let [low, high] = limits.map(|limit| values().filter(|&loss| loss > limit).count());
            let (mean, worst) =
                (values().sum::<f64>() / losses.len() as f64, values().fold(f64::MIN, f64::max));
            println!("| {name} | {} | {mean:.2} | {low} | {high} | {worst:.1} |", losses.len());
        }
        let misses = self.rows.values().flatten().filter(|loss| self.lists && loss.0 > low);
        let misses: BTreeMap<_, _> = misses.map(|(loss, capture)| (capture, loss)).collect();
        misses.iter().for_each(|(capture, loss)| println!("{loss:5.1} {capture}"));
    }
}

fn score(truth: &[f32], picture: &[f32]) -> f64 {
    let squares = imaging_kernels::vector::squared_distance(truth, picture);
    (-10.0 * (squares / truth.len() as f64).log10()).min(45.0)
}

fn solve(solver: &mut dyn Reconstructor, readings: &[f32], noise: Option<f32>) -> Result<Vec<f32>> {
    let mut picture = vec![0.0; solver.scene_shape().len()];
    solver.solve(
        Capture::new(readings).with_noise(noise),
        &mut picture,
        &mut Control::default(),
    )?;
    Ok(picture)
}

fn default_solver(camera: &Camera) -> Result<Box<dyn Reconstructor>> {
    Ok(Method::default_for(camera).plan(camera, &Options::default())?)
}

fn methods(dice: &mut Dice, count: usize, rows: &mut Rows) -> Result<()> {
    // Each rig is planned once, for ten captures.
    for _ in 0..count.div_ceil(10) {
        let rig =
            dice.rig(SETS, &[0.05, 0.1, 0.25, 0.5, 0.75, 1.0], &[Showing::Plain, Showing::Paired])?;
        let told = Options { noise: Noise::Given(0.0), ..Options::default() };
        let rivals = [Method::Direct, Method::Wiener, Method::Tv, Method::default_for(&rig.camera)];
        let mut rivals = rivals
            .map(|method| method.plan(&rig.camera, &told))
            .into_iter()
            .collect::<Result<Vec<_>, _>>()?;
        let mut default = default_solver(&rig.camera)?;
        for _ in 0..10 {
            let ((kind, scene), level) = (dice.scene(rig.side)?, dice.level());
            let counts = dice.random.bit();
            let (readings, sigma) = dice.noisy(&rig, &scene, level, counts)?;
            let mut best = f64::MIN;
            for rival in &mut rivals {
                best = best.max(score(&scene, &solve(&mut **rival, &readings, Some(sigma))?));
            }
            let loss = best - score(&scene, &solve(&mut *default, &readings, None)?);
            let names =
                ["All".into(), format!("Scenes: {kind}"), format!("Readings: {}", rig.sums())];
            rows.add(&names, loss, &format!("{rig}, {kind}, noise {level:.4}, best {best:.1}"));
        }
    }
    Ok(())
}

/// The score and the findings of a job; 0 and the message if it is refused.
fn run(setup: &Setup, scene: &[f32], readings: &[f32]) -> Result<(f64, String)> {
    Ok(match setup.plan(Readings::new(readings, 1)?).and_then(Job::to_stack) {
        Ok((picture, summary)) => (score(scene, picture.data()), format!("{:?}", summary.findings)),
        Err(refusal) => (0.0, refusal.to_string()),
    })
}

const SHOWINGS: &[Showing] = &[Showing::Paired, Showing::Paired, Showing::Unipolar];

fn harm(dice: &mut Dice, count: usize, rows: &mut Rows) -> Result<()> {
    for &fault in Fault::HARMLESS.iter().cycle().take(count) {
        let rig = dice.rig(&SETS[..9], &[0.25, 0.5, 1.0], SHOWINGS)?;
        let ((kind, scene), level) = (dice.scene(rig.side)?, dice.level());
        let [_, readings] = dice.spoilt(&rig, &scene, level, fault)?;
        let setup = Setup { force: true, ..rig.setup() };
        let plain = Setup { steady: true, shift: Some(0), offset: Some(false), ..setup.clone() };
        let (corrected, findings) = run(&setup, &scene, &readings)?;
        let loss =
            if findings == "[]" { 0.0 } else { run(&plain, &scene, &readings)?.0 - corrected };
        let names = ["All".into(), format!("{fault:?}, {}", rig.sums())];
        rows.add(
            &names,
            loss,
            &format!("{fault:?}, {rig}, {kind}, noise {level:.4}: {corrected:.1} {findings}"),
        );
    }
    Ok(())
}

fn faults(dice: &mut Dice, count: usize, rows: &mut Rows) -> Result<()> {
    for &fault in Fault::TO_CORRECT.iter().flat_map(|fault| std::iter::repeat_n(fault, count)) {
        let rig = dice.rig(&SETS[..9], &[0.25, 0.5, 1.0], SHOWINGS)?;
        let ((kind, scene), level) = (dice.scene(rig.side)?, dice.level());
        let [sound, spoilt] = dice.spoilt(&rig, &scene, level, fault)?;
        let setup = Setup { force: true, ..rig.setup() };
        let (best, (found, findings)) =
            (run(&setup, &scene, &sound)?.0, run(&setup, &scene, &spoilt)?);
        let capture = format!("{fault:?}, {rig}, {kind}, noise {level:.4}: {found:.1} {findings}");
        rows.add(&["All".into(), format!("{fault:?}, {}", rig.sums())], best - found, &capture);
    }
    Ok(())
}

fn light(dice: &mut Dice, count: usize, rows: &mut Rows) -> Result<()> {
    let rig = Rig::new(SETS[0], 64, 1.0, Showing::Paired, 0)?;
    let mut solvers =
        [default_solver(&rig.camera)?, Method::Tv.plan(&rig.camera, &Options::default())?];
    for number in 0..count {
        let (kind, level) =
            ([Target::Beads, Target::Points][number % 2], [0.05, 0.1, 0.15][number % 3]);
        let scene = kind.draw(64, 64, dice.random.word().into())?.into_data();
        let readings = dice.noisy(&rig, &scene, level, false)?.0;
        for (solver, name) in solvers.iter_mut().zip(["default", "tv"]) {
            let picture = solve(&mut **solver, &readings, None)?;
            let light = |picture: &[f32]| {
                picture.iter().zip(&scene).filter(|(_, x)| **x > 0.2).map(|(x, _)| x).sum::<f32>()
            };
            let loss = 100.0 * f64::from(1.0 - light(&picture) / light(&scene));
            rows.add(
                &[format!("{name}, {kind}, noise {level}")],
                loss,
                &format!("{name} {number}"),
            );
        }
    }
    Ok(())
}

fn fit(dice: &mut Dice, count: usize, rows: &mut Rows) -> Result<()> {
    for number in 0..count {
        let seeded = number % 3 > 0;
        let sets = if seeded {
            &["hadamard-scrambled", "random-binary", "random-grey"]
        } else {
            &SETS[..6]
        };
        let rig = dice.rig(sets, &[0.25, 0.5, 1.0], &[Showing::Plain, Showing::Paired])?;
        let ((kind, scene), level) = (dice.scene(rig.side)?, dice.level());
        let readings = dice.noisy(&rig, &scene, level, false)?.0;
        let refuses = |design: Design| -> Result<bool> {
            let setup = Setup { patterns: Source::Named(design), ..rig.setup() };
            Ok(setup.plan(Readings::new(&readings, 1)?).is_err())
        };
        let noise = if level < 0.03 { "noise below 0.03" } else { "noise from 0.03" };
        let mut add = |what: &str, wrong: bool| {
            rows.add(
                &[format!("{what}, {noise}")],
                wrong.into(),
                &format!("{what}, {rig}, {kind}, noise {level:.4}"),
            );
        };
        add("Right patterns", refuses(rig.design.clone())?);
        // A card looks the same under any patterns.
        if kind != "card" && seeded {
            add(
                "Wrong seed",
                !refuses(Design { seed: rig.design.seed + 1, ..rig.design.clone() })?,
            );
        } else if kind != "card" && rig.name.starts_with("hadamard") {
            let name = if rig.name == SETS[0] { SETS[1] } else { SETS[0] }.parse()?;
            add("Wrong order", !refuses(Design { name, ..rig.design.clone() })?);
            if let Some(moved) = rig.with_ties_shuffled(&readings, number as u64)? {
                add("Wrong ties", rig.setup().plan(Readings::new(&moved, 1)?).is_ok());
            }
        }
    }
    Ok(())
}
