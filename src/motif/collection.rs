//! The matrices of several files, and any from memory, gathered under distinct accessions.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::PathBuf;
use std::rc::Rc;

use xxhash_rust::xxh3::xxh3_128;

use super::built_in::{self, VERTEBRATES};
use super::{
    Calibration, MAX_COLUMNS, MAX_MOTIFS, MAX_UNTRIMMED_COLUMNS, Matrix, MatrixRows, format,
};
use crate::error::{Error, Result};
use crate::input::text::excerpt;

const BUILT_IN_LABEL: &str = "the built-in library";

#[derive(Default)]
pub struct Collection {
    pub(super) entries: Vec<Entry>,
    /// Whether a matrix is too long depends on how it is trimmed.
    pub(super) calibration: Calibration,
}

/// A matrix, and what a message about it has to say.
pub(super) struct Entry {
    pub counts: Matrix,
    pub origin: Origin,
    /// Why the matrix is left out, if it is.
    pub flaw: Option<String>,
    /// The accession in the file, if another matrix had taken it.
    pub taken_accession: Option<String>,
    /// Whether the matrix, as it is in the file, loses some of its columns but not all.
    pub trimmed: bool,
    /// What stands in for the TF's name, once the matrices have been selected.
    pub group: Option<String>,
}

/// Where a matrix comes from.
pub(super) enum Origin {
    File {
        name: Rc<str>,
        line: u64,
    },
    /// Its number among those that a program gave, from 1.
    Memory(usize),
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File { name, line } => write!(formatter, "{name}, line {line}"),
            Self::Memory(number) => write!(formatter, "matrix {number} of those given"),
        }
    }
}

impl Collection {
    pub fn built_in() -> Self {
        Self::built_in_for(&[], Calibration::default())
    }

    /// A part of the built-in library from which [`select`](Self::select) takes what it would from
    /// the whole, or the whole if nothing is `wanted`. Parsing it all would be much of a short run.
    pub fn built_in_for(wanted: &[String], calibration: Calibration) -> Self {
        let whole = || {
            let entries = parse(VERTEBRATES, BUILT_IN_LABEL, None, calibration);
            Self { entries: entries.expect("the built-in library is well formed"), calibration }
        };
        if wanted.is_empty() {
            return whole();
        }
        let names: HashSet<&str> =
            wanted.iter().flat_map(|item| item.split(',')).map(str::trim).collect();
        let mut found = HashSet::new();
        let mut text = String::new();
        for matrix in VERTEBRATES.split('>').skip(1) {
            let header = matrix.lines().next().unwrap_or_default();
            let mut matching = header.split('\t').filter(|word| names.contains(word)).peekable();
            if matching.peek().is_some() {
                found.extend(matching);
                text.extend([">", matrix]);
            }
        }
        match parse(&text, BUILT_IN_LABEL, None, calibration) {
            Ok(entries) if found == names => Self { entries, calibration },
            // What is no exact name is looked for in the whole library.
            _ => whole(),
        }
    }

    /// Reads all `files`, and adds `matrices`. One that comes again under the same accession and name is
    /// taken once.
    pub fn gather(
        files: &[PathBuf],
        rows: Option<MatrixRows>,
        matrices: &[Matrix],
        calibration: Calibration,
    ) -> Result<Self> {
        let mut entries = Vec::new();
        let mut seen = HashSet::new();
        let mut add = |entry: Entry| {
            let Matrix { accession, name, columns, .. } = &entry.counts;
            let digest = xxh3_128(bytemuck::cast_slice(columns));
            if !seen.insert((accession.clone(), name.clone(), digest)) {
                return Ok(());
            }
            if entries.len() == MAX_MOTIFS {
                let origin = entry.origin;
                let cause = format!("{origin}: a library holds at most {MAX_MOTIFS} matrices");
                return Err(Error::input(cause));
            }
            entries.push(entry);
            Ok(())
        };
        for path in files {
            let parsed =
                parse(&built_in::or_file(path)?, &path.display().to_string(), rows, calibration)?;
            parsed.into_iter().try_for_each(&mut add)?;
        }
        for (matrix, number) in matrices.iter().zip(1..) {
            matrix.check()?;
            add(Entry::new(matrix.clone(), Origin::Memory(number), calibration))?;
        }
        let mut collection = Self { entries, calibration };
        collection.separate_accessions();
        Ok(collection)
    }

    /// Gives a suffix to each accession that an earlier matrix has.
    fn separate_accessions(&mut self) {
        // For each accession in use, the last suffix tried on it.
        let mut suffixes: HashMap<String, usize> = HashMap::new();
        for entry in self.entries.iter_mut().filter(|entry| entry.flaw.is_none()) {
            let given = entry.counts.accession.clone();
            while suffixes.contains_key(&entry.counts.accession) {
                let suffix = suffixes.entry(given.clone()).or_default();
                *suffix += 1;
                entry.counts.accession = format!("{given}_{suffix}");
            }
            suffixes.insert(entry.counts.accession.clone(), 1);
            entry.taken_accession = (entry.counts.accession != given).then_some(given);
        }
    }

    pub fn shuffle(&mut self, seed: u64) {
        for entry in self.entries.iter_mut().filter(|entry| entry.flaw.is_none()) {
            entry.counts.shuffle(seed);
            // Columns that were trimmed from the flanks may now lie inside.
            entry.flaw = flaw(&entry.counts, self.calibration);
        }
    }

    /// The matrices that can be scanned for. It is an error if all have been left out.
    pub fn into_matrices(self) -> Result<Vec<Matrix>> {
        let (sound, flawed): (Vec<_>, Vec<_>) =
            self.entries.into_iter().partition(|entry| entry.flaw.is_none());
        match flawed.first() {
            Some(Entry { counts, origin, flaw: Some(flaw), .. }) if sound.is_empty() => {
                Err(Error::input(format!("{origin}: {} {flaw}", excerpt(&counts.accession))))
            }
            _ => Ok(sound.into_iter().map(Entry::into_matrix).collect()),
        }
    }
}

impl Entry {
    fn new(counts: Matrix, origin: Origin, calibration: Calibration) -> Self {
        let trimmed = (1..counts.columns.len()).contains(&calibration.trimmed(&counts).len());
        let flaw = flaw(&counts, calibration);
        Self { origin, flaw, taken_accession: None, trimmed, group: None, counts }
    }

    /// The accession without its version, as `MA0139` for `MA0139.2`.
    pub fn unversioned(&self) -> Option<&str> {
        let (stem, version) = self.counts.accession.rsplit_once('.')?;
        is_number(version).then_some(stem)
    }

    /// Motifs of one name share a token, so a name that is no factor's gives way to the accession.
    /// Until now the motif could be selected and grouped by that name.
    pub fn own_name(&self) -> &str {
        let Matrix { accession, name, .. } = &self.counts;
        let is_repeated_rank =
            self.taken_accession.as_ref() == Some(name) && begins_with_rank(name);
        if is_placeholder(name) || is_repeated_rank { accession } else { name }
    }

    fn into_matrix(self) -> Matrix {
        Matrix { name: self.group.as_deref().unwrap_or(self.own_name()).into(), ..self.counts }
    }
}

fn parse(
    text: &str,
    file: &str,
    rows: Option<MatrixRows>,
    calibration: Calibration,
) -> Result<Vec<Entry>> {
    let format::MotifFile { matrices, one_strand } = format::parse(text, file, rows)?;
    // Where most matrices are of scores, the others are likely to be scores that do not show it.
    let scores = Vec::from_iter(
        matrices.iter().filter_map(|(line, matrix)| Some((*line, matrix, matrix.scores_flaw()?))),
    );
    if 2 * scores.len() > matrices.len() {
        let (line, matrix, flaw) = scores[0];
        return Err(Error::at_line(file, line, format!("{} {flaw}", excerpt(&matrix.accession))));
    }
    let name: Rc<str> = file.into();
    let entry = |(line, mut counts): (u64, Matrix)| {
        counts.hints.one_strand |= one_strand;
        Entry::new(counts, Origin::File { name: name.clone(), line }, calibration)
    };
    Ok(matrices.into_iter().map(entry).collect())
}

/// Why a matrix cannot be scanned for, in words that follow its accession.
fn flaw(counts: &Matrix, calibration: Calibration) -> Option<String> {
    let length = counts.columns.len();
    if length == 0 {
        return Some("has no matrix".into());
    }
    if let Some(flaw) = counts.scores_flaw() {
        return Some(flaw.into());
    }
    if length > MAX_UNTRIMMED_COLUMNS {
        return Some(format!("has {length} columns, and the limit is {MAX_UNTRIMMED_COLUMNS}"));
    }
    let kept = calibration.trimmed(counts).len();
    (kept > MAX_COLUMNS)
        .then(|| format!("has {kept} columns after trimming, and the limit is {MAX_COLUMNS}"))
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|digit| digit.is_ascii_digit())
}

/// Whether a name says that there is none, as `-` and `NA` do, or only numbers a motif, as `STREME-1`
/// and `pattern_0` do.
fn is_placeholder(name: &str) -> bool {
    const WORDS: [&str; 15] = [
        "", "na", "n/a", "none", "null", "unknown", "unnamed", "motif", "matrix", "pwm", "filter",
        "denovo", "meme", "dreme", "streme",
    ];
    let word = name.trim_matches(|letter: char| !letter.is_alphabetic()).to_lowercase();
    WORDS.contains(&&*word) || word.ends_with("pattern") || name.parse::<f64>().is_ok()
}

/// Whether a name is like `1-GATTACA`, as in STREME and HOMER.
fn begins_with_rank(name: &str) -> bool {
    name.split_once('-').is_some_and(|(rank, _)| is_number(rank))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selection_from_part_of_the_built_in_library_equals_that_from_the_whole() {
        let whole = Collection::built_in().into_matrices().unwrap();
        let some = whole.iter().step_by(9).flat_map(|matrix| [&matrix.name, &matrix.accession]);
        let many = Vec::from_iter(some.step_by(3).cloned()).join(", ");
        for wanted in ["MA0139.2", "CTCF,Arnt", "CTCF,", "CTCF,gata", "", &many] {
            let select = |mut collection: Collection| {
                collection.select(&[wanted.into()]).map_err(|error| error.to_string())?;
                Ok::<_, String>(collection.into_matrices().unwrap())
            };
            let part = Collection::built_in_for(&[wanted.into()], Calibration::default());
            assert_eq!(select(part), select(Collection::built_in()), "{wanted}");
        }
        assert_eq!(
            Collection::built_in_for(&["MA0139.2".into()], Calibration::default()).entries.len(),
            1
        );
    }
}
