//! The word that users type for a choice.

use serde::Serialize;

/// The name that serde gives an enum's variant, which flags and Python's keywords use too.
pub fn spelling(choice: &impl Serialize) -> String {
    match serde_json::to_value(choice) {
        Ok(serde_json::Value::String(name)) => name,
        _ => unreachable!("a variant without fields is written as its name"),
    }
}
