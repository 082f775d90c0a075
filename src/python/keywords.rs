//! A call's keywords, which come as JSON and fill the library's structs of options.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::error::{Error, Result};
use crate::message::{Choice, Named, Setting, Switch};

/// How Python spells a setting.
pub fn keyword(setting: Setting) -> String {
    match setting {
        Named(name) => format!("{name}="),
        Switch(name) => format!("{name}=True"),
        Choice(name, value) if value.parse::<f64>().is_ok() => format!("{name}={value}"),
        Choice(name, value) => format!("{name}=\"{value}\""),
    }
}

/// The Python side has already refused any keyword that the call does not have.
pub struct Keywords(Map<String, Value>);

impl Keywords {
    pub fn parse(json: &str) -> Result<Self> {
        let fault = "a keyword's value is not a finite number, or not valid Unicode";
        serde_json::from_str(json).map(Self).map_err(|_| Error::setting(fault))
    }

    /// The options that these keywords give. Keywords that are no field of theirs are passed over.
    pub fn options<Options: DeserializeOwned>(&self) -> Result<Options> {
        let refuse = |what: &str, error| Error::setting(format!("{what}: {}", in_words(&error)));
        // Each is first read alone, so that an error names it.
        for (keyword, value) in &self.0 {
            serde_json::from_value::<Options>(json!({ keyword: value }))
                .map_err(|error| refuse(keyword, error))?;
        }
        serde_json::from_value(self.0.clone().into()).map_err(|error| refuse("the keywords", error))
    }
}

/// serde says which Rust type it expected, which means nothing to a caller in Python.
fn in_words(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message };
    let expected = match expected {
        "a nonzero u64" | "a nonzero usize" => "a whole number of at least 1",
        "u64" | "usize" => "a whole number from 0 to 2^64 - 1",
        "u32" => "a whole number from 0 to 2^32 - 1",
        "f64" => "a number",
        "struct Shard" | "struct Shard with 2 elements" => "(I, N) or \"I/N\"",
        other => other,
    };
    format!("{found}, expected {expected}")
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain data always encodes")
}
