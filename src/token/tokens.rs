//! Tokens in columns, as an emitter makes them and stores keep them. Spans are not among the columns:
//! they follow from the layout, the pieces' spellings and the motif tokens' lengths.

use std::fmt;
use std::hint::select_unpredictable;
use std::ops::Range;

use super::{Mode, Vocabulary};
use crate::genome::{Place, Position, StoredPlace};
use crate::motif::Pattern;

/// Where each token starts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Layout {
    /// One token starts at each base, as in overlap mode.
    #[default]
    EveryBase,
    /// Each token starts where the one before it ends, as in non-overlap mode.
    Tiled,
    /// Each token is a hit, and starts where [`Tokens::starts`] says, as in a scan.
    Listed,
}

impl From<Mode> for Layout {
    fn from(mode: Mode) -> Self {
        match mode {
            Mode::Overlap => Self::EveryBase,
            Mode::NonOverlap => Self::Tiled,
        }
    }
}

/// The tokens of a stretch of the input, such as a batch. They are grouped into *parts*: a part is
/// the tokens of one sequence, or of as much of it as lies in this stretch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tokens {
    pub layout: Layout,
    /// It is empty if the ids went straight to a sink's bytes.
    pub ids: Vec<u32>,
    /// For each motif token, the number of its bases.
    pub lengths: Vec<u8>,
    /// This and the next two have a value for each motif token if details are wanted, or else are
    /// empty.
    pub patterns: Vec<u16>,
    pub scores: Vec<i32>,
    pub p_values: Vec<f64>,
    /// In the listed layout, each token's distance from the start of its part.
    pub starts: Vec<u64>,
    /// If they are wanted, the codes that listed hits matched, end to end.
    pub matched: Vec<u8>,
    parts: Vec<PartEntry>,
    names: String,
}

/// A part as [`Tokens`] stores it, with ranges of the columns where [`TokensOf`] has slices.
#[derive(Clone, Debug, PartialEq)]
struct PartEntry {
    place: StoredPlace,
    bases: u64,
    opens: bool,
    tokens: Range<usize>,
    motifs: Range<usize>,
}

impl Tokens {
    pub fn reset(&mut self, layout: Layout) {
        self.layout = layout;
        self.ids.clear();
        self.lengths.clear();
        self.patterns.clear();
        self.scores.clear();
        self.p_values.clear();
        self.starts.clear();
        self.matched.clear();
        self.parts.clear();
        self.names.clear();
    }

    /// Makes a part of the ids up to `token_end`, and of the motif tokens added since the last part.
    pub fn end_part(&mut self, place: Place, bases: u64, opens: bool, token_end: usize) {
        let first_token = self.parts.last().map_or(0, |last| last.tokens.end);
        let first_motif = self.parts.last().map_or(0, |last| last.motifs.end);
        self.parts.push(PartEntry {
            place: place.store(&mut self.names),
            bases,
            opens,
            tokens: first_token..token_end,
            motifs: first_motif..self.lengths.len(),
        });
    }

    /// Adds a copy of `part`, which joins the last part unless it opens a sequence.
    pub fn append(&mut self, part: &TokensOf) {
        let joined = self.parts.pop_if(|_| !part.opens);
        let before = joined.as_ref().map_or(0, |last| last.bases);
        self.ids.extend(part.ids);
        self.lengths.extend(part.lengths);
        self.patterns.extend(part.patterns);
        self.scores.extend(part.scores);
        self.p_values.extend(part.p_values);
        self.starts.extend(part.starts.iter().map(|start| before + start));
        match joined {
            Some(last) => self.parts.push(PartEntry {
                bases: before + part.bases,
                tokens: last.tokens.start..self.ids.len(),
                motifs: last.motifs.start..self.lengths.len(),
                ..last
            }),
            None => self.end_part(part.place, part.bases, part.opens, self.ids.len()),
        }
    }

    /// The number of tokens in all the parts.
    pub fn count(&self) -> usize {
        self.parts.last().map_or(0, |last| last.tokens.end)
    }

    pub fn parts(&self) -> impl Iterator<Item = TokensOf<'_>> {
        self.parts.iter().map(|part| {
            let tokens = || part.tokens.clone();
            let motifs = || part.motifs.clone();
            TokensOf {
                place: part.place.get(&self.names),
                bases: part.bases,
                opens: part.opens,
                layout: self.layout,
                count: part.tokens.len(),
                ids: self.ids.get(tokens()).unwrap_or_default(),
                lengths: &self.lengths[motifs()],
                patterns: self.patterns.get(motifs()).unwrap_or_default(),
                scores: self.scores.get(motifs()).unwrap_or_default(),
                p_values: self.p_values.get(motifs()).unwrap_or_default(),
                starts: self.starts.get(tokens()).unwrap_or_default(),
            }
        })
    }
}

/// The tokens that start in one part of one sequence.
#[derive(Clone, Copy)]
pub struct TokensOf<'a> {
    /// The place of the part's first base.
    pub place: Place<'a>,
    /// The number of bases in the part.
    pub bases: u64,
    /// Whether the sequence begins here.
    pub opens: bool,
    pub layout: Layout,
    /// The number of tokens.
    pub count: usize,
    pub ids: &'a [u32],
    pub lengths: &'a [u8],
    pub patterns: &'a [u16],
    pub scores: &'a [i32],
    pub p_values: &'a [f64],
    pub starts: &'a [u64],
}

impl<'a> TokensOf<'a> {
    /// The same tokens, with spans that count from the part's first base, as it was read.
    pub fn unplaced(self) -> Self {
        Self { place: Place { position: Position::START, ..self.place }, ..self }
    }

    /// The memory that a copy of the columns takes.
    pub fn bytes(self) -> usize {
        let details =
            size_of_val(self.patterns) + size_of_val(self.scores) + size_of_val(self.p_values);
        size_of_val(self.ids) + size_of_val(self.lengths) + size_of_val(self.starts) + details
    }

    /// Each token's id and span. This is quicker than [`rows`](Self::rows), since it does not branch
    /// on the kind of each token.
    pub fn spans(
        self,
        vocabulary: &'a Vocabulary,
    ) -> impl ExactSizeIterator<Item = (u32, Range<u64>)> {
        let mut motif = 0;
        let mut end = 0;
        self.ids.iter().enumerate().map(
            #[inline(always)]
            move |(i, &id)| {
                let start = self.start_of(i, end);
                let is_motif = id >= vocabulary.first_motif;
                let motif_length = self.lengths.get(motif).map_or(0, |&length| length.into());
                let length =
                    select_unpredictable(is_motif, motif_length, vocabulary.piece_length(id));
                motif += usize::from(is_motif);
                end = start + length as u64;
                (id, self.place.position.span(start..end))
            },
        )
    }

    /// The pattern that is reported for a hit. A sequence on the minus strand was scanned as its
    /// reverse complement, but a match is reported relative to the plus strand.
    #[inline(always)]
    pub fn on_plus_strand(&self, pattern: u16) -> u16 {
        if self.place.position.is_reverse() { Pattern::opposite(pattern) } else { pattern }
    }

    /// The distance from the part's first base to the token with this index.
    #[inline(always)]
    fn start_of(&self, index: usize, end_of_last: u64) -> u64 {
        match self.layout {
            Layout::EveryBase => index as u64,
            Layout::Tiled => end_of_last,
            Layout::Listed => self.starts[index],
        }
    }

    /// Each token with its span, which is worked out here from the layout and the lengths.
    pub fn rows(self, vocabulary: &'a Vocabulary) -> impl ExactSizeIterator<Item = Token<'a>> {
        let position = self.place.position;
        let mut motif = 0;
        // Until a token is placed, its `start` and `end` count from the first base of the part.
        let mut end = 0;
        self.ids.iter().enumerate().map(
            #[inline(always)]
            move |(i, &id)| {
                let start = self.start_of(i, end);
                let mut hit = None;
                if id < vocabulary.first_motif {
                    end = start + vocabulary.piece_length(id) as u64;
                } else {
                    end = start + u64::from(self.lengths[motif]);
                    hit = self.patterns.get(motif).map(|&pattern| {
                        let pattern = self.on_plus_strand(pattern);
                        Match {
                            strand: Strand::new(Pattern::is_reverse(pattern)),
                            accession: &vocabulary.accessions[Pattern::motif_index(pattern)],
                            score: self.scores[motif],
                            p_value: self.p_values[motif],
                            pattern,
                        }
                    });
                    motif += 1;
                }
                let Range { start, end } = position.span(start..end);
                Token { start, end, id, text: &vocabulary.tokens[id as usize], hit }
            },
        )
    }
}

/// A token and its span, which is 0-based and half-open, on the forward strand.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Token<'a> {
    /// The first base.
    pub start: u64,
    /// One past the last base.
    pub end: u64,
    /// The token's index in the vocabulary.
    pub id: u32,
    /// The token's spelling, such as `ACGTAC` or `<TF:CTCF>`.
    pub text: &'a str,
    /// What a motif token matched, unless it comes from a store without details.
    pub hit: Option<Match<'a>>,
}

/// The evidence for a motif token.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Match<'a> {
    /// The strand that the matrix matched.
    pub strand: Strand,
    /// The matrix's identifier.
    pub accession: &'a str,
    /// The log-odds score, in hundredths of a bit.
    pub score: i32,
    /// The chance of this score or a better one, under the background.
    pub p_value: f64,
    /// The pattern that the forward strand matches.
    pub(crate) pattern: u16,
}

/// A strand of DNA. It displays as `+` or `-`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strand {
    /// The sequence as given.
    Forward,
    /// Its reverse complement.
    Reverse,
}

impl Strand {
    pub(crate) fn new(reverse: bool) -> Self {
        if reverse { Self::Reverse } else { Self::Forward }
    }

    pub(crate) fn sign(self) -> &'static str {
        if self == Self::Forward { "+" } else { "-" }
    }
}

impl fmt::Display for Strand {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.sign())
    }
}
