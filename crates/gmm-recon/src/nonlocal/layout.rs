//! Where a pixel lies in the denoiser's working arrays.

use super::runs::RUN;
use spi_core::Shape;
use std::ops::Range;

/// A pixel, or a patch by its first pixel.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub frame: usize,
    pub row: usize,
    pub column: usize,
}

/// The same rectangle of every frame.
#[derive(Debug, Clone)]
pub struct Area {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Area {
    /// With `before` more rows and columns at its start and `after` more at its end, cut to `limits`.
    #[inline(always)]
    pub fn widened(&self, before: usize, after: usize, limits: Shape) -> Self {
        let widen = |span: &Range<usize>, limit: usize| {
            span.start.saturating_sub(before)..limit.min(span.end + after)
        };
        Self { rows: widen(&self.rows, limits.height), columns: widen(&self.columns, limits.width) }
    }

    /// Where an array of this area alone, frames outermost, holds `place`.
    #[inline(always)]
    pub fn index(&self, Place { frame, row, column }: Place) -> usize {
        let Self { rows, columns } = self;
        (frame * rows.len() + row - rows.start) * columns.len() + column - columns.start
    }
}

/// Rows are outermost, so that a band of rows through all frames is one slice. Both strides are an
/// odd number of cache lines, so that the rows of a patch fall in different cache sets.
#[derive(Debug, Clone, Copy)]
pub struct Layout {
    /// The scene, which is mirrored out to `shape` if it is too small to search.
    pub scene: Shape,
    pub shape: Shape,
    pub frame_stride: usize,
    pub row_stride: usize,
}

impl Layout {
    pub fn new(scene: Shape, least: Shape) -> Self {
        let (height, width) = (scene.height.max(least.height), scene.width.max(least.width));
        let odd_lines = |len: usize| (len.div_ceil(16) | 1) * 16;
        let frame_stride = odd_lines(width + RUN);
        let row_stride = odd_lines(frame_stride * scene.frames);
        Self { scene, shape: Shape { height, width, ..scene }, frame_stride, row_stride }
    }

    pub fn len(&self) -> usize {
        self.shape.height * self.row_stride
    }

    #[inline(always)]
    pub fn index(&self, place: Place) -> usize {
        place.row * self.row_stride + place.frame * self.frame_stride + place.column
    }

    /// Where the scene holds `row` of `frame`.
    #[inline(always)]
    pub fn source(&self, frame: usize, row: usize) -> Range<usize> {
        let Shape { height, width, .. } = self.scene;
        let start = (frame * height + mirror(row, height)) * width;
        start..start + width
    }

    /// How many places `patch` fits in along each axis.
    pub fn places(&self, patch: Shape) -> Shape {
        let Shape { frames, height, width } = self.shape;
        Shape::video(frames + 1 - patch.frames, height + 1 - patch.height, width + 1 - patch.width)
    }
}

/// Reflects `index` into `0..len`.
#[inline(always)]
pub fn mirror(index: usize, len: usize) -> usize {
    if index < len {
        return index;
    }
    let index = index % (2 * len);
    index.min(2 * len - 1 - index)
}
