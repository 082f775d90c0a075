//! The text of errors and warnings, and the settings that it names.
//!
//! The library does not know who reads a message. So it names a setting as data, and each edge spells
//! that its own way: the command as a flag, Python as a keyword, and Rust as a field.

use std::fmt::{self, Display};
use std::ops::{Deref, Range};

pub use self::Setting::{Choice, Named, Switch};

/// A setting, by the name that its field and its keyword have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setting {
    /// One that takes a value.
    Named(&'static str),
    /// One that is on or off, turned on.
    Switch(&'static str),
    /// One with a certain value.
    Choice(&'static str, &'static str),
}

/// How an edge writes a setting.
pub type Spelling = fn(Setting) -> String;

/// Rust's spelling.
pub fn field(setting: Setting) -> String {
    match setting {
        Named(name) | Switch(name) => format!("`{name}`"),
        Choice(name, value) => format!("`{name}` = {value}"),
    }
}

/// What an error says. It reads as a `str`, in which a setting is named as its field is.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    text: Box<str>,
    /// Each with its place in the text.
    settings: Box<[(Range<usize>, Setting)]>,
}

/// Makes a [`Message`] as `format!` makes a string, but only with `{}`. A part is a [`Setting`], another
/// message, a string, or a reference to anything that can be displayed.
macro_rules! message {
    ($template:literal $(, $part:expr)* $(,)?) => {{
        // This has the compiler count the parts.
        let _ = format_args!(concat!($template) $(, stringify!($part))*);
        $crate::message::Message::filled($template, &[$($part.into()),*])
    }};
}
pub(crate) use message;

impl Message {
    /// Puts the parts in the places of the template's `{}`.
    pub(crate) fn filled(template: &str, parts: &[Self]) -> Self {
        let mut text = String::new();
        let mut settings = Vec::new();
        let mut parts = parts.iter();
        for words in template.split("{}") {
            text += words;
            let Some(part) = parts.next() else { break };
            for (place, setting) in &part.settings {
                settings.push((text.len() + place.start..text.len() + place.end, *setting));
            }
            text += part;
        }
        Self { text: text.into(), settings: settings.into() }
    }

    pub(crate) fn spelled(&self, spelling: Spelling) -> String {
        let mut text = self.to_string();
        for (place, setting) in self.settings.iter().rev() {
            text.replace_range(place.clone(), &spelling(*setting));
        }
        text
    }
}

impl From<Setting> for Message {
    fn from(setting: Setting) -> Self {
        let text = field(setting);
        Self { settings: [(0..text.len(), setting)].into(), text: text.into() }
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self { text: text.into(), settings: Box::default() }
    }
}

impl<T: Display + ?Sized> From<&T> for Message {
    fn from(value: &T) -> Self {
        value.to_string().into()
    }
}

impl Deref for Message {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl Display for Message {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self)
    }
}

/// So that an `io::Error` can hold one.
impl std::error::Error for Message {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edge_spells_the_settings_and_no_other_text() {
        let advice = message!("give {} or {}", Switch("force"), Choice("format", "bed"));
        let whole = message!("{}: {}, line {}", "`force` {}", advice, &3);
        assert_eq!(&*whole, "`force` {}: give `force` or `format` = bed, line 3");
        assert_eq!(whole.spelled(|_| "X".into()), "`force` {}: give X or X, line 3");
    }
}
