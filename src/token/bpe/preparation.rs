//! What Hugging Face does to a text before it merges: normalizers, and then pre-tokenizers. We merge a
//! whole run of known bases, so our pieces are theirs only if each step leaves such a run as it is.

use fancy_regex::Regex;
use serde_json::Value;

use crate::input::text::excerpt;

pub const BASES: [&str; 4] = ["A", "C", "G", "T"];
/// The most bytes in a regular expression. Each word in it is tried, at some cost.
const MAX_REGEX: usize = 1000;

/// Refuses a step that may change or cut a run of bases. `role` is what the file calls the step.
pub fn check(role: &str, step: &Value) -> Result<(), String> {
    const CHANGES: &str = "changes the bases";
    const CUTS: &str = "cuts a run of bases";
    const PREFIXES: &str = "puts a prefix before the bases";
    if step.is_null() {
        return Ok(());
    }
    let kind = step["type"].as_str().unwrap_or("without a type");
    let effect = match kind {
        "Sequence" => {
            let lists = ["normalizers", "pretokenizers"].map(|key| step[key].as_array());
            return lists.into_iter().flatten().flatten().try_for_each(|step| check(role, step));
        }
        "NFC" | "NFD" | "NFKC" | "NFKD" | "Nmt" | "Strip" | "StripAccents" => None,
        "Whitespace" | "WhitespaceSplit" | "BertPreTokenizer" => None,
        "Digits" | "Punctuation" | "UnicodeScripts" => None,
        "Lowercase" => Some(CHANGES),
        "BertNormalizer" => (step["lowercase"] != false).then_some(CHANGES),
        "Replace" => (reach(&step["pattern"]) != Reach::Nothing).then_some(CHANGES),
        "Prepend" => (step["prepend"] != "").then_some(PREFIXES),
        "ByteLevel" => (step["add_prefix_space"] == true).then_some(PREFIXES),
        "Metaspace" if step["prepend_scheme"] != "never" && step["add_prefix_space"] != false => {
            Some(PREFIXES)
        }
        "Metaspace" => step["replacement"].as_str().is_some_and(is_bases).then_some(CUTS),
        "CharDelimiterSplit" => step["delimiter"].as_str().is_some_and(is_bases).then_some(CUTS),
        "FixedLength" => Some(CUTS),
        "Split" => (!split_keeps_runs(step)).then_some(CUTS),
        _ => Some("may change the bases"),
    };
    effect.map_or(Ok(()), |effect| Err(format!("its {role} {} {effect}", excerpt(kind))))
}

/// Whether a text has no letter but A, C, G and T.
pub fn is_bases(text: &str) -> bool {
    text.bytes().all(|letter| b"ACGT".contains(&letter))
}

fn split_keeps_runs(split: &Value) -> bool {
    let inverted = split["invert"] == true;
    let run_is_delimiter = match reach(&split["pattern"]) {
        Reach::Nothing => inverted,
        Reach::Whole => !inverted,
        Reach::Part => return false,
    };
    !(run_is_delimiter && split["behavior"] == "Removed")
}

/// How much of a run of bases a pattern matches.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Nothing,
    Whole,
    /// Anything else, and any pattern that cannot be judged.
    Part,
}

fn reach(pattern: &Value) -> Reach {
    match (pattern["String"].as_str(), pattern["Regex"].as_str()) {
        (Some(literal), _) if !is_bases(literal) => Reach::Nothing,
        (None, Some(source)) if source.len() <= MAX_REGEX => reach_of_regex(source),
        _ => Reach::Part,
    }
}

/// A regular expression is judged by trial: on a long run with every word of six bases, and on each
/// base and each word that the expression spells, alone and repeated.
fn reach_of_regex(source: &str) -> Reach {
    let Ok(regex) = Regex::new(source) else { return Reach::Part };
    let reach_on = |run: &str| match regex.find(run) {
        // Hugging Face takes a search that gives up for one that finds nothing.
        Ok(None) | Err(_) => Reach::Nothing,
        Ok(Some(found)) if found.range() == (0..run.len()) => Reach::Whole,
        Ok(Some(_)) => Reach::Part,
    };
    let spell = |word: usize| (0..6).map(move |place| BASES[(word >> (2 * place)) % 4]);
    let varied: String = (0..4096).flat_map(spell).collect();
    let reach = reach_on(&varied);
    let spelled = source.split(|letter| !"ACGT".contains(letter)).filter(|word| !word.is_empty());
    let agrees = |word: &str| reach_on(word) == reach && reach_on(&word.repeat(1024)) == reach;
    if spelled.chain(BASES).all(agrees) { reach } else { Reach::Part }
}
