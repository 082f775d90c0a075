//! Choosing some of a collection's matrices.

use std::collections::HashSet;

use fancy_regex::Regex;

use super::Collection;
use super::collection::Entry;
use crate::error::{Error, Result};

impl Collection {
    /// Keeps the matrices that are `wanted`: by a name, an accession or a group, or else by an accession
    /// without its version, or by a glob with `*` and `?`. An item may be a list with commas.
    pub fn select(&mut self, wanted: &[String]) -> Result<()> {
        let known: HashSet<&str> = self.entries.iter().flat_map(keys).collect();
        let mut chosen = HashSet::new();
        for item in wanted {
            let separator: &[char] = if known.contains(&**item) { &[] } else { &[','] };
            for word in item.split(separator).map(str::trim).filter(|word| !word.is_empty()) {
                if known.contains(word) {
                    chosen.insert(word.to_string());
                    continue;
                }
                let matches = self.inexact_matches(word, &known);
                if matches.is_empty() {
                    return Err(unknown_motif(word, &known));
                }
                chosen.extend(matches);
            }
        }
        self.entries.retain(|entry| keys(entry).any(|key| chosen.contains(key)));
        Ok(())
    }

    /// The keys that a glob, or an accession without its version, stands for.
    fn inexact_matches(&self, word: &str, known: &HashSet<&str>) -> Vec<String> {
        if !word.contains(['*', '?']) {
            let versions = self.entries.iter().filter(|entry| entry.unversioned() == Some(word));
            return versions.map(|entry| entry.counts.accession.clone()).collect();
        }
        let expression = fancy_regex::escape(word).replace(r"\*", ".*").replace(r"\?", ".");
        // Only a glob of absurd length fails to compile.
        let Ok(glob) = Regex::new(&format!("^{expression}$")) else { return Vec::new() };
        let matching = known.iter().filter(|key| glob.is_match(key).unwrap_or(false));
        matching.map(|key| key.to_string()).collect()
    }
}

fn keys(entry: &Entry) -> impl Iterator<Item = &str> {
    [&*entry.counts.name, &entry.counts.accession].into_iter().chain(entry.group.as_deref())
}

/// Suggests a key that begins with the word in any case, or another version of an accession, or else a
/// key that is a slip or two away.
fn unknown_motif(word: &str, known: &HashSet<&str>) -> Error {
    let lower = word.to_lowercase();
    let shortest_with = |start: &str| {
        let longer = known.iter().filter(|key| key.to_lowercase().starts_with(start));
        longer.min_by_key(|key| (key.len(), **key)).copied()
    };
    let other_version = || shortest_with(&lower[..=lower.rfind('.')?]);
    let most_slips = if word.len() > 4 { 2 } else { 1 };
    let with_slips = |key| (strsim::osa_distance(&lower, &str::to_lowercase(key)), key);
    let misspelt =
        || known.iter().copied().map(with_slips).min().filter(|(slips, _)| *slips <= most_slips);
    let nearest = shortest_with(lower.trim_end_matches('*'))
        .or_else(other_version)
        .or_else(|| misspelt().map(|(_, key)| key));
    let hint = nearest.map_or(String::new(), |key| format!("; there is {key}"));
    Error::input(format!("no motif has the name or accession '{word}'{hint}"))
}
