//! Where results go, and the formats of files: tables, and files for other trainers.

mod counts;
pub mod decimal;
mod export;
mod fields;
mod format;
mod gff;
mod megatron;
mod mtx;
#[cfg(feature = "parquet")]
mod parquet;
mod snippet;
pub mod sorted;
mod text;
mod write;

pub use fields::percent_encoded;
pub use format::{Format, Output};
pub use mtx::write_matrix;
pub use write::{TokenFile, write_table};
