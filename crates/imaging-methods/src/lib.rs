//! Cameras and reconstruction methods by name, with their presets and the default choice.
//!
//! [`video`] and [`single_pixel`] mirror each other. In both, a `Camera` says what was shown, and a
//! `Method` with its `Options` plans a [`Reconstructor`](spi_core::Reconstructor) for it.
//!
//! ```
//! use imaging_methods::{single_pixel, video};
//! use spi_core::Shape;
//!
//! let camera = video::Camera::named("temporal-binary".parse()?, Shape::video(8, 48, 64), 1)?;
//! let solver = video::Method::default_for(&camera).plan(&camera, &video::Options::default())?;
//! assert_eq!(solver.reading_shape(), Shape::image(48, 64));
//!
//! let camera = single_pixel::Camera::named("dct".parse()?, 48, 64, Some(500), 0)?;
//! let solver = single_pixel::Method::default_for(&camera).plan(&camera, &single_pixel::Options::default())?;
//! assert_eq!(solver.scene_shape(), Shape::image(48, 64));
//! # Ok::<(), spi_core::Error>(())
//! ```

pub mod nonlocal;
pub mod single_pixel;
pub mod video;

#[doc(no_inline)]
pub use video::{Method as VideoMethod, Options as VideoOptions};

/// The red, green and blue of luma (`axis` 0) or of a chroma (1 or 2), times `scale`. The three are orthogonal.
#[doc(hidden)]
pub const fn opponent_axis(axis: usize, scale: f32) -> [f32; 3] {
    let [red, green, blue] = [[1.0, 1.0, 1.0], [1.0, 0.0, -1.0], [1.0, -2.0, 1.0]][axis];
    [scale * red, scale * green, scale * blue]
}
