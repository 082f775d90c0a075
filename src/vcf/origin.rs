//! Where a row lies, for messages.

use crate::error::Error;
use crate::message::{Message, message};

/// Where rows come from, as messages put it.
#[derive(Clone)]
pub enum Origin {
    Vcf(String),
    /// This has no lines, so its rows are counted.
    Bcf(String),
    /// One allele that the user typed.
    Typed(String),
}

impl Origin {
    pub fn place(&self, number: u64) -> String {
        match self {
            Self::Vcf(label) => format!("{label}, line {number}"),
            Self::Bcf(label) => format!("{label}, row {number}"),
            Self::Typed(text) => format!("the allele {text}"),
        }
    }

    pub fn fault(&self, number: u64, cause: impl Into<Message>) -> Error {
        Error::Input(message!("{}: {}", self.place(number), cause))
    }
}
