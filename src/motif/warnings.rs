//! What a user is told about a library. Each kind of thing is said once, with a count and examples.

use super::collection::Entry;
use super::{Calibration, Motif, Strands};
use crate::input::text::excerpt;

pub(super) fn about_files(entries: &[Entry], calibration: Calibration) -> Vec<String> {
    let kept: Vec<&Entry> = entries.iter().filter(|entry| entry.flaw.is_none()).collect();
    let warnings = [
        left_out(entries),
        energies(&kept),
        renamed(&kept),
        trimmed(&kept, calibration.trim),
        one_strand(&kept).filter(|_| calibration.strands == Strands::Both),
    ];
    warnings.into_iter().flatten().collect()
}

/// Matrices that are in the library, but can have no hit.
pub fn never_matching(motifs: &[Motif]) -> Vec<String> {
    let report = |applies: fn(&Motif) -> bool, why: &str| {
        let idle = motifs.iter().filter(|motif| applies(motif));
        let (count, examples) =
            tally(idle.map(|motif| format!("{} {}", motif.accession, motif.name)))?;
        Some(format!(
            "{count} of {} matrices {why}, and never match ({examples}); `motiftok inspect` lists them",
            motifs.len()
        ))
    };
    let empty = report(|motif| motif.len() == 0, "are trimmed to nothing");
    let short =
        report(|motif| motif.len() > 0 && !motif.can_match(), "are too short to reach alpha");
    let short = short.map(|warning| warning + ", and --short-motifs best lets them match");
    empty.into_iter().chain(short).collect()
}

fn left_out(entries: &[Entry]) -> Option<String> {
    let describe = |entry: &Entry| Some(format!("{} {}", location(entry), entry.flaw.as_ref()?));
    let (count, examples) = tally(entries.iter().filter_map(describe))?;
    Some(format!(
        "{count} of {} matrices are left out, as empty or too long ({examples})",
        entries.len()
    ))
}

fn energies(entries: &[&Entry]) -> Option<String> {
    let suspects = entries.iter().filter(|entry| entry.counts.resembles_energies());
    let (count, examples) = tally(suspects.map(|entry| location(entry)))?;
    Some(format!(
        "{count} of {} matrices look like binding energies ({examples}); they are read as counts, \
         which finds the worst binders, so turn each energy E in kT into the probability exp(-E) / sum",
        entries.len()
    ))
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
fn trimmed(entries: &[&Entry], least: f64) -> Option<String> {
    let count = entries.iter().filter(|entry| entry.trimmed).count();
    let most = count > 1 && 2 * count > entries.len();
    let many = count >= 10 && 4 * count >= entries.len();
    (most || many).then(|| {
        format!(
            "{count} of {} matrices are trimmed of flanks where no base reaches {least}, so \
             their hits are shorter than in the motif file; --trim 0 keeps them whole",
            entries.len()
        )
    })
}

fn one_strand(entries: &[&Entry]) -> Option<String> {
    let stranded = entries.iter().filter(|entry| entry.counts.hints.one_strand);
    let mut files: Vec<String> = stranded.filter_map(|entry| entry.origin.file()).collect();
    let count = files.len();
    files.dedup();
    let (_, examples) = tally(files.into_iter())?;
    Some(format!(
        "{count} of {} matrices are from a file that says `strands: +` or is of RNA ({examples}), but \
         both strands are scanned; --strand + scans one",
        entries.len()
    ))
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
