//! Masking by bases. docs/tokens.md defines the draws, which never change.

use std::ops::Range;

use super::Encoding;
use super::vocabulary::{FIRST_BASE, MASK};
use crate::error::{Result, refuse};
use crate::random::SplitMix64;
use crate::simd::vectorised;

/// The label of a token that is left out of the loss.
pub const IGNORED: i64 = -100;

/// The bases in one of the paper's tiles, and in the longest that a sequence can draw.
const PAPERS_TILE: u32 = 10;

// Which draws of a sequence's key decide what. A dataset's shifts and strands take 3 and 4.
const PHASE_DRAW: u64 = 0;
const TILES_DRAW: u64 = 1;
const TOKENS_DRAW: u64 = 2;
const TILE_LENGTH_DRAW: u64 = 5;
const LABELS_DRAW: u64 = 6;

/// What a model is asked to predict where bases are chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Predict {
    /// Every token whose span holds a chosen base, as in the paper. Which tokens those are gives
    /// some of the bases away.
    Tokens,
    /// The bases themselves. The sequence is tokenized as if they were unknown, so the input
    /// depends on the visible bases alone.
    #[default]
    Bases,
}

/// Chooses tiles of bases, and masks those bases or the tokens over them. Start from
/// [`Masking::default`] and change fields.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Masking {
    /// The bases in a tile. With 0, the default, each sequence draws a length from 1 to 10 if bases
    /// are predicted, and tiles have 10 if tokens are.
    pub tile: u32,
    /// The chance that a tile is chosen; by default 0.15.
    pub probability: f64,
    /// The share of masked tokens that keep their id. Above zero, chosen bases can be seen.
    pub keep: f64,
    /// The share of masked tokens that get a random id.
    pub randomize: f64,
    /// With the epoch and the sequence's index, this decides every draw.
    pub seed: u64,
    /// By default bases. `keep` and `randomize` need [`Predict::Tokens`].
    pub predict: Predict,
}

impl Default for Masking {
    fn default() -> Self {
        Self {
            tile: 0,
            probability: 0.15,
            keep: 0.0,
            randomize: 0.0,
            seed: 0,
            predict: Predict::Bases,
        }
    }
}

/// A masked language model's input and target.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Masked {
    /// The ids, with `[MASK]` in place of those that are masked.
    pub input_ids: Vec<u32>,
    /// The id of each masked token, and -100 for the others.
    pub labels: Vec<i64>,
}

impl Masked {
    /// The share of the tokens that are masked. In overlap mode it is well above that of the bases.
    pub fn share(&self) -> f64 {
        self.labels.iter().filter(|&&label| label != IGNORED).count() as f64
            / self.labels.len().max(1) as f64
    }
}

impl Masking {
    /// The paper's masking: the default, but with [`Predict::Tokens`].
    pub fn of_tokens() -> Self {
        Self { predict: Predict::Tokens, ..Self::default() }
    }

    /// Masks the tokens of the sequence with this `index`. To predict bases, use
    /// [`encode_masked`](crate::Tokenizer::encode_masked).
    pub fn apply(&self, encoding: &Encoding, epoch: u64, index: u64) -> Result<Masked> {
        if self.predict == Predict::Bases {
            return refuse(
                "bases are masked before they are tokenized; use Tokenizer::encode_masked, or mask \
                 tokens with Masking::of_tokens",
            );
        }
        let mut draws = self.rule(epoch, encoding.vocabulary().tokens.len())?.draws(index);
        let part = encoding.part().unplaced();
        let mask =
            |((id, span), i): ((u32, Range<u64>), u64)| draws.mask(id, span.start, span.end, i);
        let (input_ids, labels) = part.spans(encoding.vocabulary()).zip(0..).map(mask).unzip();
        Ok(Masked { input_ids, labels })
    }

    /// Whether each of a sequence's first `bases` is chosen. That is the same for every tokenizer.
    pub fn chosen(&self, epoch: u64, index: u64, bases: u64) -> Result<Vec<bool>> {
        let draws = self.rule(epoch, FIRST_BASE as usize)?.draws(index);
        let mut chosen = vec![false; bases as usize];
        draws.chosen_tiles(chosen.len(), |tile| chosen[tile].fill(true));
        Ok(chosen)
    }

    pub(crate) fn rule(&self, epoch: u64, vocabulary: usize) -> Result<Rule> {
        let Self { tile, probability, keep, randomize, seed, predict } = *self;
        let shares = [probability, keep, randomize, keep + randomize];
        if !shares.iter().all(|share| (0.0..=1.0).contains(share)) {
            return refuse(
                "masking needs probability, keep, randomize and keep + randomize from 0 to 1",
            );
        }
        if predict == Predict::Bases && keep + randomize > 0.0 {
            return refuse(
                "masking that predicts bases shows only [MASK], so keep and randomize must be 0 \
                 unless it is to predict tokens",
            );
        }
        let (shortest_tile, tile_lengths) = match (tile, predict) {
            (0, Predict::Bases) => (1, PAPERS_TILE),
            (0, Predict::Tokens) => (PAPERS_TILE, 1),
            _ => (tile, 1),
        };
        let ordinary = (vocabulary as u64).saturating_sub(FIRST_BASE.into());
        Ok(Rule {
            key: SplitMix64::draw(seed, epoch),
            shortest_tile: shortest_tile.into(),
            tile_lengths: tile_lengths.into(),
            chosen: threshold(probability),
            kept: threshold(keep),
            kept_or_random: threshold(keep + randomize),
            ordinary,
            hides_bases: (predict == Predict::Bases).into(),
            label_dropped: [0; 2],
        })
    }
}

fn threshold(chance: f64) -> u64 {
    (chance * 2f64.powi(32)) as u64
}

/// One epoch's masking in whole numbers, as kernels/rows.cuh takes it too. A chance is scaled by
/// 2^32, and an event happens if the high half of its draw is below that.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Rule {
    key: u64,
    /// Each sequence draws one of so many lengths for its tiles, from the shortest up.
    shortest_tile: u64,
    tile_lengths: u64,
    chosen: u64,
    kept: u64,
    kept_or_random: u64,
    /// The number of ids that are not special.
    ordinary: u64,
    /// 1 if the chosen bases are hidden from the tokenizer, and 0 if tokens are masked afterwards.
    hides_bases: u64,
    /// For a masked token that starts in upper case, and for one in lower case.
    label_dropped: [u64; 2],
}

impl Rule {
    pub fn hides_bases(self) -> bool {
        self.hides_bases == 1
    }

    /// Keeps labels at random, with chances in proportion to their weights. A loss that knows of no
    /// weights is then weighted all the same.
    pub fn dropping_labels(self, repeat_weight: f32) -> Self {
        let weights = [1.0, f64::from(repeat_weight)];
        let heavier = weights[1].max(1.0);
        Self { label_dropped: weights.map(|weight| threshold(1.0 - weight / heavier)), ..self }
    }

    pub fn drops_labels(self) -> bool {
        self.label_dropped != [0; 2]
    }

    pub fn draws(self, index: u64) -> Draws {
        let sequence = SplitMix64::draw(self.key, index);
        let draw = |which: u64| SplitMix64::draw(sequence, which);
        let tile = self.shortest_tile + scale(high_half(draw(TILE_LENGTH_DRAW)), self.tile_lengths);
        Draws {
            rule: self,
            tile,
            phase: scale(high_half(draw(PHASE_DRAW)), tile),
            tiles: draw(TILES_DRAW),
            tokens: draw(TOKENS_DRAW),
            labels: draw(LABELS_DRAW),
            cursor: Cursor::default(),
        }
    }
}

fn high_half(draw: u64) -> u32 {
    (draw >> 32) as u32
}

/// Turns 32 random bits into a number in `0..bound`.
fn scale(random: u32, bound: u64) -> u64 {
    (u64::from(random) * bound) >> 32
}

/// The masking of one sequence.
pub struct Draws {
    rule: Rule,
    /// The bases in each of its tiles.
    tile: u64,
    /// How far the tiles are shifted, so that their edges differ between sequences and epochs.
    phase: u64,
    /// The keys of the draws for each tile, for each token, and for the label at each base.
    tiles: u64,
    tokens: u64,
    labels: u64,
    cursor: Cursor,
}

/// The last tile that was drawn. Tokens mostly come in the order of their starts, so going on from
/// here draws each tile only once. Its bases are counted with the phase added.
#[derive(Default)]
struct Cursor {
    tile: u64,
    bases: Range<u64>,
    is_chosen: bool,
    /// No base is chosen from here up to the tile.
    clear_from: u64,
}

impl Draws {
    /// Gives `take` the bases of each chosen tile, among a sequence's first `bases`.
    #[inline]
    pub fn chosen_tiles(&self, bases: usize, mut take: impl FnMut(Range<usize>)) {
        let first_base =
            |tile: u64| bases.min((tile * self.tile).saturating_sub(self.phase) as usize);
        let tiles = (bases as u64 + self.phase).div_ceil(self.tile);
        // A branch on each draw would often be mispredicted, so the draws first fill a word of bits.
        for first in (0..tiles).step_by(u64::BITS as usize) {
            let bits = (0..(tiles - first).min(u64::BITS.into()))
                .map(|bit| u64::from(self.is_chosen(first + bit)) << bit);
            let mut chosen: u64 = vectorised!(|| bits.sum());
            while chosen != 0 {
                let tile = first + u64::from(chosen.trailing_zeros());
                take(first_base(tile)..first_base(tile + 1));
                chosen &= chosen - 1;
            }
        }
    }

    /// Whether the masked token that starts at this base is left out of the loss.
    pub fn drops_label(&self, base: u64, is_lower_case: bool) -> bool {
        let draw = high_half(SplitMix64::draw(self.labels, base));
        u64::from(draw) < self.rule.label_dropped[usize::from(is_lower_case)]
    }

    /// Whether any base from `start` up to `end` lies in a chosen tile.
    #[inline]
    fn touches(&mut self, start: u64, end: u64) -> bool {
        let start = start + self.phase;
        let end = end + self.phase;
        if !(self.cursor.clear_from..self.cursor.bases.end).contains(&start) {
            self.move_to(start / self.tile);
            self.cursor.clear_from = self.cursor.bases.start;
        }
        while !self.cursor.is_chosen && self.cursor.bases.end < end {
            self.move_to(self.cursor.tile + 1);
        }
        self.cursor.is_chosen && self.cursor.bases.start < end && start < end
    }

    #[inline]
    fn move_to(&mut self, tile: u64) {
        let first_base = tile * self.tile;
        self.cursor.tile = tile;
        self.cursor.bases = first_base..first_base + self.tile;
        self.cursor.is_chosen = self.is_chosen(tile);
    }

    #[inline]
    fn is_chosen(&self, tile: u64) -> bool {
        u64::from(high_half(SplitMix64::draw(self.tiles, tile))) < self.rule.chosen
    }

    /// The input id and the label of the token with this `index` in its sequence.
    #[inline]
    pub fn mask(&mut self, id: u32, start: u64, end: u64, index: u64) -> (u32, i64) {
        if id < FIRST_BASE || !self.touches(start, end) {
            return (id, IGNORED);
        }
        let draw = SplitMix64::draw(self.tokens, index);
        let low_half = draw as u32;
        let shown = match u64::from(high_half(draw)) {
            high if high < self.rule.kept => id,
            high if high < self.rule.kept_or_random => {
                FIRST_BASE + scale(low_half, self.rule.ordinary) as u32
            }
            _ => MASK,
        };
        (shown, id.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{letters, model, random_codes, random_counts};
    use crate::{Mode, Runtime, Tokenizer};

    #[test]
    fn a_token_is_masked_exactly_when_its_span_holds_a_chosen_base() {
        for seed in 0..40 {
            let random = &mut SplitMix64::new(seed);
            let mode = [Mode::Overlap, Mode::NonOverlap][random.below(2)];
            let model = model(&random_counts(random), 1e-2, mode, 1 + random.below(6));
            let text = letters(&random_codes(random, &model.library, 700));
            let runtime = Runtime { device: crate::Device::Cpu, ..Runtime::default() };
            let encoding = Tokenizer::start(model, &runtime).unwrap().encode(text).unwrap();
            let masking = Masking { tile: random.below(20) as u32, seed, ..Masking::of_tokens() };
            let masked = masking.apply(&encoding, 3, 5).unwrap();
            let chosen = masking.chosen(3, 5, 700).unwrap();
            for (i, token) in encoding.tokens().enumerate() {
                let hidden = token.text != "[UNK]"
                    && chosen[token.start as usize..token.end as usize].contains(&true);
                let expected = if hidden { (MASK, token.id.into()) } else { (token.id, IGNORED) };
                assert_eq!((masked.input_ids[i], masked.labels[i]), expected, "seed {seed}");
            }
        }
    }

    #[test]
    fn spans_in_any_order_touch_the_tiles_that_their_draws_choose() {
        for seed in 0..40 {
            let mut random = SplitMix64::new(seed);
            let tile = random.below(20) as u32;
            let probability = [0.0, 0.15, 0.6, 1.0][random.below(4)];
            let masking = Masking { tile, probability, seed, ..Masking::default() };
            let mut draws = masking.rule(0, 100).unwrap().draws(0);
            for _ in 0..500 {
                let start = random.below(150) as u64;
                let end = start + random.below(30) as u64;
                let tile_of = |base: u64| (base + draws.phase) / draws.tile;
                let expected = (start..end).any(|base| draws.is_chosen(tile_of(base)));
                assert_eq!(draws.touches(start, end), expected, "seed {seed}");
            }
        }
    }

    #[test]
    fn the_draws_give_their_pinned_result() {
        let chosen = Masking { seed: 42, ..Masking::of_tokens() }.chosen(1, 2, 200).unwrap();
        let edges: Vec<usize> = (1..200).filter(|&base| chosen[base] != chosen[base - 1]).collect();
        assert_eq!((chosen[0], edges), (false, vec![49, 59, 99, 109, 179, 189]));
    }

    #[test]
    fn the_default_draws_its_pinned_tiles() {
        let rule = Masking { seed: 42, ..Masking::default() }.rule(1, 100).unwrap();
        let tiles = Vec::from_iter((0..8).map(|index| rule.draws(index).tile));
        assert_eq!(tiles, [2, 9, 2, 3, 8, 5, 7, 4]);
        let mut chosen = Vec::new();
        rule.draws(2).chosen_tiles(100, |tile| chosen.push(tile));
        assert_eq!(chosen, [10..12, 20..22, 36..38, 46..48, 84..86, 86..88, 90..92]);
    }

    #[test]
    fn the_shares_come_out_as_asked() {
        let masking = Masking { keep: 0.1, randomize: 0.2, ..Masking::of_tokens() };
        let mut draws = masking.rule(0, 1 << 20).unwrap().draws(0);
        let mut counts = [0.0f64; 4];
        for base in 0..1_000_000 {
            let kind = match draws.mask(9, base, base + 1, base) {
                (_, IGNORED) => 0,
                (9, _) => 1,
                (MASK, _) => 2,
                _ => 3,
            };
            counts[kind] += 1e-6;
        }
        for (count, expected) in counts.into_iter().zip([0.85, 0.015, 0.105, 0.03]) {
            assert!((count / expected - 1.0).abs() < 0.03, "{counts:?}");
        }
        assert!(Masking { randomize: 0.95, ..masking }.chosen(0, 0, 1).is_err());
    }
}
