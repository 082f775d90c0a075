//! A call's keywords, which come as JSON and fill the library's structs of options.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::error::{Error, Result};

/// The Python side has already refused any keyword that the call does not have.
pub struct Keywords(Map<String, Value>);

impl Keywords {
    pub fn parse(json: &str) -> Result<Self> {
        let fault = "a keyword's value is not a finite number, or not valid Unicode";
        serde_json::from_str(json).map(Self).map_err(|_| Error::Setting(fault.into()))
    }

    /// The options that these keywords give. Keywords that are no field of theirs are passed over.
    pub fn options<Options: DeserializeOwned>(&self) -> Result<Options> {
        let refuse = |what: &str, error| Error::Setting(format!("{what}: {error}"));
        // Each is first read alone, so that an error names it.
        for (keyword, value) in &self.0 {
            serde_json::from_value::<Options>(json!({ keyword: value }))
                .map_err(|error| refuse(keyword, error))?;
        }
        serde_json::from_value(self.0.clone().into()).map_err(|error| refuse("the keywords", error))
    }
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain data always encodes")
}
