//! A convolutional autoencoder that learns single-pixel patterns and their decoder.
//!
//! It follows section III of Aguilar and Dailisan, *Deep-learned orthogonal basis patterns for fast,
//! noise-robust single-pixel imaging* (2022). A [`Trainer`] turns pictures into a [`Model`], which
//! gives the patterns to project, a camera to simulate them, and a [`Decoder`] for the readings.
//!
//! | Feature | Adds |
//! |---|---|
//! | `weights` | `Model::shipped_binary` and `Model::shipped_grey`: 256 patterns of 64×64 |
//! | `cuda`, `metal` | Training on a GPU through candle; `metal` has not been built |

mod decoder;
mod design;
mod error;
mod kernels;
mod model;
mod network;
#[cfg(feature = "weights")]
mod shipped;
mod store;
mod train;

pub use decoder::Decoder;
pub use error::{Error, Result};
pub use model::{Kind, Model};
pub use network::Network;
pub use train::{Device, Schedule, Scores, Settings, Trainer};
