//! Readings that are not those of the stated patterns.

use crate::support::*;
use imaging_lab::Design;
use imaging_lab::single_pixel::{Readings, Setup, Showing};
use spi_core::noise;
use spi_core::random::Random;

#[test]
fn a_wrong_seed_is_refused_unless_forced() {
    for (name, count) in
        [("random-binary", 256), ("hadamard-scrambled", 256), ("hadamard-scrambled", 1024)]
    {
        let right = design(name, 32, 32);
        let mut values = capture(&right, Some(count), Showing::Plain, &scene(&right, 1));
        noise::add_gaussian(&mut values, 0.2, 1).unwrap();
        let fit = run(&direct(&right, Showing::Plain), &values).1.fit;
        assert!(fit.is_some_and(|fit| fit > 0.4), "{name}: {fit:?}");

        let wrong = direct(&Design { seed: right.seed + 1, ..right }, Showing::Plain);
        refused(wrong.plan(Readings::new(&values, 1).unwrap()), &["chance", "<Seed>", "<Force>"]);
        assert_eq!(run(&Setup { force: true, ..wrong }, &values).1.fit, Some(0.0));
    }
}

#[test]
fn a_whole_basis_in_another_order_is_refused_with_that_order() {
    let shown = design("hadamard-cake", 32, 32);
    let values = capture(&shown, None, Showing::Paired, &scene(&shown, 2));
    let wrong = direct(&design("hadamard-natural", 32, 32), Showing::Paired);
    refused(wrong.plan(Readings::new(&values, 1).unwrap()), &["<Patterns> hadamard-cake"]);
}

#[test]
fn ties_in_an_unknown_order_are_refused_and_stripes_are_not() {
    let design = design("hadamard-cake", 32, 32);
    let (setup, patterns) = (direct(&design, Showing::Plain), patterns(&design, None));
    let blocks = |pattern: &[f32]| {
        let pieces = |step: usize| {
            1 + (1..32).filter(|k| pattern[k * step] != pattern[(k - 1) * step]).count()
        };
        pieces(1) * pieces(32)
    };
    for seed in 1..4 {
        let values = sums(&patterns, &scene(&design, seed));
        let mut shown: Vec<_> = patterns.frames().map(blocks).zip(values).collect();
        Random::new(seed).shuffle(&mut shown);
        shown.sort_by_key(|&(blocks, _)| blocks);
        let values: Vec<f32> = shown.into_iter().map(|(_, reading)| reading).collect();
        refused(setup.plan(Readings::new(&values, 1).unwrap()), &["ties", "<Order>", "<Force>"]);
    }
    for period in [2, 3, 4, 7, 8] {
        let stripes: Vec<f32> =
            (0..1024).map(|p| f32::from(p % 32 % period < period / 2)).collect();
        let mut values = sums(&patterns, &stripes);
        noise::add_gaussian(&mut values, 0.3, 1).unwrap();
        assert!(psnr(&run(&setup, &values).0, &stripes) > 35.0, "{period}");
    }
}

#[test]
fn a_blank_card_is_not_refused() {
    for name in ["random-binary", "hadamard-scrambled", "hadamard-zigzag"] {
        let design = design(name, 16, 16);
        let mut values = capture(&design, Some(128), Showing::Plain, &[0.5; 256]);
        noise::add_gaussian(&mut values, 0.3, 1).unwrap();
        assert_eq!(run(&direct(&design, Showing::Plain), &values).1.findings, []);
    }
}
