//! Tokens out: as tables, or as files for other trainers.

mod counts;
pub mod decimal;
mod format;
mod megatron;
mod parquet;
mod table;

pub use format::{Format, Output};
