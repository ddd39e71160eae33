//! The vocabulary of compressive imaging: a camera is a [`LinearOperator`], a planned method is a
//! [`Reconstructor`], and an image prior is a [`Denoiser`]. A [`Capture`] carries readings to a method.
//!
//! The cameras here are [`TemporalMask`] for coded exposure, and [`Dense`] and those in [`patterns`]
//! for a single pixel. [`Compose`], [`Select`] and [`Scale`] make more from them. [`scenes`] and
//! [`noise`] simulate what they see.
//!
//! Numbers are `f32`, row-major, frames outermost.
//!
//! ```
//! use spi_core::{LinearOperator, Shape, TemporalMask, scenes};
//!
//! let shape = Shape::video(8, 48, 64);
//! let camera = TemporalMask::bernoulli(shape, 7)?;
//! let snapshot = camera.measure(scenes::moving(shape, 1)?.data())?;
//! assert_eq!(snapshot.len(), 48 * 64);
//! # Ok::<(), spi_core::Error>(())
//! ```

mod capture;
mod combine;
mod control;
mod denoiser;
mod dense;
mod error;
#[doc(hidden)]
pub mod names;
pub mod noise;
mod operator;
pub mod patterns;
pub mod random;
mod reconstructor;
mod remedy;
pub mod scenes;
mod shape;
mod stream;
mod temporal;

pub use capture::Capture;
pub use combine::{Compose, Scale, Select};
pub use control::{Control, Progress, Stop};
pub use denoiser::Denoiser;
pub use dense::Dense;
pub use error::{Error, Refusal, Result, check};
pub use noise::Noise;
pub use operator::{
    LinearOperator, adjoint_mismatch, find_gram_diagonal, operator_norm, power_iteration,
};
pub use reconstructor::{Reconstructor, Report};
pub use remedy::{Action, Remedy, Setting, Spelling};
pub use shape::{Shape, Stack};
pub use stream::stream;
pub use temporal::TemporalMask;

/// Element-wise updates, for writing solvers.
pub mod vector {
    #[doc(inline)]
    pub use imaging_kernels::vector::update;
}
