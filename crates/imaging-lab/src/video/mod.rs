//! From a coded-exposure camera's raw snapshots to video.
//!
//! A [`Setup`] holds the masks and their [`Calibration`], and plans a [`Job`](crate::Job) for some
//! [`Snapshots`]; the [crate's page](crate) has an example. For a live camera, take the steps
//! yourself: the calibration gives a [`VideoCamera`], which plans any method as a
//! [`Reconstructor`](spi_core::Reconstructor) of raw snapshots.
//!
//! ```
//! use imaging_lab::video::{Calibration, Rig, VideoCamera};
//! use imaging_methods::video::{Method, Options};
//! use spi_core::{Reconstructor, Shape, TemporalMask, scenes};
//!
//! // The masks were photographed, and then the bench was knocked by a pixel.
//! let (shape, drawn) = (Shape::video(8, 96, 96), TemporalMask::bernoulli(Shape::video(8, 64, 64), 1)?);
//! let photographs = Rig::typical().masks(drawn.masks(), shape)?;
//! let clip = scenes::moving(shape, 2)?;
//! let snapshot = Rig { shift: [0.0, 1.0], ..Rig::typical() }.film(drawn.masks(), &clip, 3)?;
//!
//! let mut camera = VideoCamera::new(photographs, shape, &Calibration::default())?;
//! camera.inspect(&snapshot)?;
//! let mut solver = camera.plan(|masks| Method::GmmLive.plan(masks, &Options::default()))?;
//! let mut frames = vec![0.0; shape.len()];
//! solver.reconstruct(snapshot.data(), &mut frames)?;
//! assert!(imaging_metrics::psnr(clip.data(), &frames, shape, 1.0)? > 26.0);
//! # Ok::<(), spi_core::Error>(())
//! ```

mod calibration;
mod camera;
mod direction;
mod fit;
mod hot;
mod inspection;
mod job;
mod levelling;
mod optics;
#[cfg(feature = "files")]
mod recording;
mod rig;
mod saturation;
mod setup;
mod shift;
mod snapshots;
mod solver;
#[cfg(test)]
mod tests;

pub use calibration::{Calibration, MaskKind};
pub use camera::VideoCamera;
#[doc(no_inline)]
pub use imaging_methods::video::Bayer;
#[cfg(feature = "files")]
pub use recording::Recording;
pub use rig::Rig;
pub use saturation::Saturation;
pub use setup::Setup;
pub use shift::Shift;
pub use snapshots::Snapshots;
pub use solver::CalibratedSolver;
