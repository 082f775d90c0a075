//! Where results go, and the formats of files: tables, and files for other trainers.

mod counts;
pub mod decimal;
mod export;
mod format;
mod megatron;
#[cfg(feature = "parquet")]
mod parquet;
mod snippet;
mod text;
mod write;

pub use format::{Format, Output};
#[cfg(feature = "parquet")]
pub use parquet::ParquetTable;
pub use write::{FileSink, TokenFile};
