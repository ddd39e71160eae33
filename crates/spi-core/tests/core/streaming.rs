use spi_core::{Control, Error, Progress, Reconstructor, Report, Result, Shape, stream};
use std::ops::ControlFlow;

/// Gives the running total of its readings, three snapshots a batch.
struct RunningTotal {
    total: f32,
    window: usize,
}

impl Reconstructor for RunningTotal {
    fn scene_shape(&self) -> Shape {
        Shape::vector(1)
    }
    fn reading_shape(&self) -> Shape {
        Shape::vector(1)
    }
    fn reconstruct_with(
        &mut self,
        readings: &[f32],
        scene: &mut [f32],
        control: &mut Control,
    ) -> Result<Report> {
        self.total += readings[0];
        scene[0] = self.total;
        Ok(Report { stop: control.step(1, 1, None).unwrap_or_default(), ..Report::default() })
    }
    fn reset(&mut self) {
        self.total = 0.0;
    }
    fn batch_len(&self) -> usize {
        3
    }
    fn window_len(&self) -> usize {
        self.window
    }
}

/// With a `window` below 3, reading and writing overlap with solving.
fn totals(count: u8, window: usize, control: &mut Control) -> Vec<f32> {
    let (mut source, mut results) = (1..=count, Vec::new());
    let next = |slot: &mut [f32]| {
        Ok::<_, Error>(source.next().map(|value| slot[0] = value.into()).is_some())
    };
    let done = stream(&mut RunningTotal { total: 100.0, window }, control, next, |scene, _| {
        results.push(scene[0]);
        Ok(())
    });
    assert_eq!(done, Ok(results.len()));
    results
}

#[test]
fn a_recording_starts_afresh_and_comes_out_whole_and_in_order() {
    let expected = [1.0, 3.0, 6.0, 10.0, 15.0, 21.0, 28.0];
    for (count, window) in (0..=7).flat_map(|count| [(count, 1), (count, 3)]) {
        assert_eq!(totals(count, window, &mut Control::default()), expected[..count.into()]);
    }
}

#[test]
fn cancelling_ends_the_recording_after_the_batch() {
    for window in [1, 3] {
        // The fourth snapshot ends at 400 steps or later.
        let mut cancel = |progress: Progress| match progress.done {
            ..400 => ControlFlow::Continue(()),
            _ => ControlFlow::Break(()),
        };
        let results = totals(11, window, &mut Control::default().with_progress(&mut cancel));
        assert_eq!(results, [1.0, 3.0, 6.0, 10.0, 15.0, 21.0]);
    }
}
