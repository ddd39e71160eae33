//! Coded-exposure cameras, and others that take several frames at once: masks and methods by name.
//!
//! ```
//! use imaging_methods::video::{Camera, Method, Options};
//! use spi_core::{Shape, scenes};
//!
//! let shape = Shape::video(4, 32, 48);
//! let camera = Camera::named("temporal-binary".parse()?, shape, 1)?;
//! let clip = scenes::moving(shape, 2)?;
//! let snapshot = camera.measure(clip.data())?;
//!
//! let mut frames = vec![0.0; shape.len()];
//! "gap-tv".parse::<Method>()?.plan(&camera, &Options::default())?.reconstruct(&snapshot, &mut frames)?;
//! assert!(imaging_metrics::psnr(clip.data(), &frames, shape, 1.0)? > 22.0);
//! # Ok::<(), spi_core::Error>(())
//! ```

mod bayer;
mod camera;
mod colour;
mod design;
mod method;
mod sensing;
mod side_by_side;
mod sites;
mod tiled;

pub use bayer::Bayer;
pub use camera::Camera;
pub use design::{MaskDesign, MaskName};
pub use method::{Method, Options};
