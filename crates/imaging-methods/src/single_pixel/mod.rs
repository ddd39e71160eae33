//! Single-pixel cameras: patterns and methods by name, from raw readings to pictures.
//!
//! ```
//! use imaging_methods::single_pixel::{Camera, Method, Options};
//!
//! let camera = Camera::named("hadamard-zigzag".parse()?, 32, 64, Some(600), 0)?.paired();
//! let scene = spi_core::scenes::still(32, 64, 1)?;
//! let readings = camera.measure(scene.data())?;
//! assert_eq!(readings.len(), 1200);
//!
//! let mut picture = vec![0.0; 32 * 64];
//! let mut method = Method::default_for(&camera).plan(&camera, &Options::default())?;
//! method.reconstruct(&readings, &mut picture)?;
//! assert!(imaging_metrics::psnr(scene.data(), &picture, scene.shape(), 1.0)? > 23.0);
//! # Ok::<(), spi_core::Error>(())
//! ```

mod camera;
mod complements;
mod front;
#[cfg(feature = "dcan")]
mod learned;
mod method;
mod names;
mod pipeline;
#[cfg(test)]
mod real_tests;
mod stored;
#[cfg(test)]
mod tests;

pub use camera::Camera;
pub use front::FrontEnd;
pub use method::{Method, Options};
pub use names::PatternName;
