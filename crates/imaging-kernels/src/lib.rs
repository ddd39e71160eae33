//! The numerical kernels that the `compressive-imaging` crates share. This crate is internal: any
//! release may change it.
//!
//! ```
//! use imaging_kernels::{statistics, vector};
//!
//! let mut values = [3.0, 1.0, 2.0];
//! assert_eq!(vector::dot(&values, &values), 14.0);
//! assert_eq!(statistics::quantile(&mut values, 0.5), 2.0);
//! ```

#[cfg(feature = "algebra")]
pub mod algebra;
pub mod chain;
pub mod conjugate;
pub mod parallel;
pub mod pieces;
pub mod product;
pub mod simd;
pub mod statistics;
pub mod tiles;
pub mod vector;
