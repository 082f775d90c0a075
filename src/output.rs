//! Where results go, and the formats of files: tables, and files for other trainers.

mod counts;
pub mod decimal;
mod export;
mod format;
mod gff;
mod megatron;
mod mtx;
#[cfg(feature = "parquet")]
mod parquet;
mod snippet;
mod sorted;
mod text;
mod write;

pub use format::{Format, Output};
pub use mtx::{check_matrix_folder, write_matrix};
#[cfg(feature = "parquet")]
pub use parquet::ParquetTable;
#[cfg(feature = "vcf")]
pub use text::percent_encoded;
pub use write::{FileSink, TokenFile};
