//! The operators of patterns that have no fast transform.

use super::Camera;
use spi_core::patterns::{Binary, Patterns};
use spi_core::{Dense, LinearOperator, Result, Shape, Stack};
use std::sync::{Arc, PoisonError, Weak};

/// An operator that further plans can share for as long as one of them lives.
#[derive(Debug)]
pub(super) struct Stored {
    kept: Option<Vec<usize>>,
    white: Option<f32>,
    operator: Weak<dyn LinearOperator>,
}

/// The operator of the `kept` ones among the `patterns` of `camera`, each less its complement to
/// `white`. `whole` is that of them all, if there is one.
pub(super) fn stored(
    camera: &Camera,
    patterns: &dyn Patterns,
    kept: Option<Vec<usize>>,
    white: Option<f32>,
    whole: Option<&Arc<Dense>>,
) -> Result<Arc<dyn LinearOperator>> {
    let last = || camera.stored.lock().unwrap_or_else(PoisonError::into_inner);
    let shared = last().as_ref().and_then(|last| {
        (last.kept == kept && last.white == white).then(|| last.operator.upgrade())?
    });
    if let Some(operator) = shared {
        return Ok(operator);
    }
    let operator = store(patterns, kept.clone(), white, whole)?;
    *last() = Some(Stored { kept, white, operator: Arc::downgrade(&operator) });
    Ok(operator)
}

fn store(
    patterns: &dyn Patterns,
    kept: Option<Vec<usize>>,
    white: Option<f32>,
    whole: Option<&Arc<Dense>>,
) -> Result<Arc<dyn LinearOperator>> {
    let whole = whole.filter(|_| kept.is_none() && white.is_none());
    let frames = kept.as_ref().map_or(patterns.shape().frames, Vec::len);
    let shape = Shape { frames, ..patterns.shape() };
    Binary::check_size(shape)?;
    let kept = kept.unwrap_or_else(|| (0..frames).collect());
    match (Binary::pack(patterns, &kept)?, white, whole) {
        (Some(binary), Some(white), _) => Ok(Arc::new(binary.with_levels(-white, white))),
        (Some(binary), None, _) => Ok(Arc::new(binary)),
        (None, _, Some(whole)) => Ok(whole.clone()),
        (None, _, None) => {
            let mut stack = Stack::zeros(shape.checked("patterns")?)?;
            for (index, pattern) in
                kept.into_iter().zip(stack.data_mut().chunks_mut(shape.frame_len()))
            {
                patterns.fill(index, pattern)?;
                if let Some(white) = white {
                    pattern.iter_mut().for_each(|value| *value = 2.0 * *value - white);
                }
            }
            Ok(Arc::new(Dense::new(stack)?))
        }
    }
}
