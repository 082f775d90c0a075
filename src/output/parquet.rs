//! Parquet files: any table, or a list of ids for each sequence.

mod file;
mod ids;
mod table;

pub use ids::ParquetIds;
pub use table::{ParquetTable, write_token_table};
