//! What a user is told about a library. Each kind of thing is said once, with a count and examples.

use super::collection::Entry;
use super::{Collection, Motif};
use crate::input::text::excerpt;
use crate::message::{Choice, Message, message};

impl Collection {
    /// One sentence for each kind of thing that the user should know about these matrices.
    pub fn warnings(&self) -> Vec<Message> {
        let Self { entries, calibration } = self;
        let kept: Vec<&Entry> = entries.iter().filter(|entry| entry.flaw.is_none()).collect();
        let warnings = [
            left_out(entries).map(Message::from),
            renamed(&kept).map(Message::from),
            trimmed(&kept, calibration.trim),
        ];
        warnings.into_iter().flatten().collect()
    }
}

/// Matrices that are in the library, but can have no hit.
pub fn never_matching(motifs: &[Motif]) -> Vec<Message> {
    let empty = idle(motifs, |motif| motif.len() == 0, "are trimmed to nothing");
    empty.into_iter().map(Message::from).chain(too_short(motifs)).collect()
}

/// The part of [`never_matching`] that best words would mend.
pub fn too_short(motifs: &[Motif]) -> Option<Message> {
    let warning = idle(motifs, Motif::is_too_short, "are too short to reach alpha")?;
    Some(message!("{}, and {} lets them match", warning, Choice("short_motifs", "best")))
}

fn idle(motifs: &[Motif], applies: fn(&Motif) -> bool, why: &str) -> Option<String> {
    let idle = motifs.iter().filter(|motif| applies(motif));
    let (count, examples) = tally(idle.map(|motif| format!("{} {}", motif.accession, motif.name)))?;
    Some(format!(
        "{count} of {} matrices {why}, and never match ({examples}); `motiftok inspect` lists them",
        motifs.len()
    ))
}

fn left_out(entries: &[Entry]) -> Option<String> {
    let describe = |entry: &Entry| Some(format!("{} {}", location(entry), entry.flaw.as_ref()?));
    let (count, examples) = tally(entries.iter().filter_map(describe))?;
    Some(format!("{count} of {} matrices are left out ({examples})", entries.len()))
}

fn renamed(entries: &[&Entry]) -> Option<String> {
    let describe = |entry: &&Entry| {
        let Entry { origin, counts, taken_accession, .. } = entry;
        let given = taken_accession.as_ref()?;
        Some(format!("{origin}: {given} is kept as {}", counts.accession))
    };
    let (count, examples) = tally(entries.iter().filter_map(describe))?;
    Some(format!(
        "{count} of {} matrices have the accession of an earlier one ({examples})",
        entries.len()
    ))
}

/// Other scanners do not trim matrices, so a user who compares results is told if many were
/// trimmed.
fn trimmed(entries: &[&Entry], least: f64) -> Option<Message> {
    let count = entries.iter().filter(|entry| entry.trimmed).count();
    let most = count > 1 && 2 * count > entries.len();
    let many = count >= 10 && 4 * count >= entries.len();
    (most || many).then(|| {
        message!(
            "{} of {} matrices are trimmed of flanks where no base reaches {}, so their hits are \
             shorter than in the motif file; {} keeps them whole",
            &count,
            &entries.len(),
            &least,
            Choice("trim", "0")
        )
    })
}

fn location(Entry { origin, counts, .. }: &Entry) -> String {
    format!("{origin}: {}", excerpt(&counts.accession))
}

/// The number of items and the first few of them, if there are any.
fn tally(mut items: impl Iterator<Item = String>) -> Option<(usize, String)> {
    const SHOWN: usize = 3;
    let mut shown: Vec<String> = items.by_ref().take(SHOWN).collect();
    let count = shown.len() + items.count();
    if count > SHOWN {
        shown.push("...".into());
    }
    (count > 0).then(|| (count, shown.join("; ")))
}
