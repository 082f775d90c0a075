//! Applying merges by rank, leftmost first, to a run of any length.
//!
//! A run is merged a window at a time. What lies beyond a window's edge is one symbol, *doubt*, which
//! swallows its neighbour at the first rank at which that could merge with anything. What doubt has
//! not swallowed at the end is final, whatever lies beyond. Any stretch of final pieces is also how
//! its bases split alone, so the next window begins where they end.

use rustc_hash::FxHashMap;

use super::Search;
use crate::token::vocabulary::{FIRST_PIECE, base_id};

/// In place of an id: the edge of a run, and the edge of a window within one.
const EDGE: u32 = 0;
const DOUBT: u32 = 1;
/// The bases in a window, unless doubt swallows half of them.
const WINDOW: usize = 4096;
const NO_MERGE: u64 = u64::MAX;

pub struct Merger {
    /// The rank of each pair of ids, and the id that each rank makes.
    ranks: FxHashMap<u64, u32>,
    made: Vec<u32>,
    /// For each id, the ranks where it is the left part, and the right part, in order.
    sides: Vec<[Vec<u32>; 2]>,
    /// Whether every merge comes after those that make its parts, as training has it. Then a rank
    /// that has passed cannot come again.
    ordered: bool,
    /// A faster way to the same pieces, which needs ordered merges.
    search: Option<Box<Search>>,
}

#[derive(Clone, Copy)]
struct Symbol {
    id: u32,
    /// The places of its neighbours. A symbol lies at the place of its first base, counted from 1.
    before: u32,
    after: u32,
}

#[derive(Default)]
struct Window {
    symbols: Vec<Symbol>,
    /// A tournament tree. Each leaf is `rank << 32 | place` for a symbol and the one after it.
    best: Vec<u64>,
}

thread_local! {
    /// The gaps between motif tokens are a few bases long, and must not cost an allocation each.
    static SCRATCH: std::cell::RefCell<Window> = Default::default();
}

fn pair(left: u32, right: u32) -> u64 {
    u64::from(left) << 32 | u64::from(right)
}

impl Merger {
    pub fn new(merges: &[[u32; 3]], pieces: &[String]) -> Self {
        let ids = FIRST_PIECE as usize + pieces.len();
        let (mut ranks, mut sides) = (FxHashMap::default(), vec![[Vec::new(), Vec::new()]; ids]);
        let mut ordered = true;
        for (&[left, right, whole], rank) in merges.iter().zip(0..) {
            ranks.insert(pair(left, right), rank);
            sides[left as usize][0].push(rank);
            sides[right as usize][1].push(rank);
            ordered &= sides[whole as usize].iter().all(Vec::is_empty);
        }
        // A pair that is listed twice has its later rank.
        let counts =
            |&(&[left, right, _], rank): &(&[u32; 3], u32)| ranks[&pair(left, right)] == rank;
        let distinct = merges.iter().zip(0..).filter(counts).map(|(merge, _)| *merge);
        let search = ordered.then(|| Search::new(distinct, pieces)).flatten().map(Box::new);
        Self { ranks, made: merges.iter().map(|merge| merge[2]).collect(), sides, ordered, search }
    }

    pub fn search(&self) -> Option<&Search> {
        self.search.as_deref()
    }

    /// Appends the pieces of a run of known bases.
    pub fn split(&self, run: &[u8], ids: &mut Vec<u32>) {
        match *run {
            [] => {}
            [code] => ids.push(base_id(code)),
            _ => self.split_in_windows(run, WINDOW, ids),
        }
    }

    pub(super) fn split_in_windows(&self, mut run: &[u8], mut size: usize, ids: &mut Vec<u32>) {
        while !run.is_empty() {
            let (bases, last) = if size < run.len() { (&run[..size], DOUBT) } else { (run, EDGE) };
            let done = self.merge(EDGE, bases, last, |id| ids.push(id));
            run = &run[done..];
            if done <= size / 2 {
                size *= 2;
            }
        }
    }

    /// A place near the end of a run where two pieces meet, whatever follows it. The run is `front`
    /// and then `back`.
    pub fn settled(&self, front: &[u8], back: &[u8]) -> usize {
        self.settled_from(front, back, WINDOW / 32)
    }

    pub(super) fn settled_from(&self, front: &[u8], back: &[u8], mut size: usize) -> usize {
        loop {
            let start = (front.len() + back.len()).saturating_sub(size);
            let in_front = start.min(front.len());
            let end = [&front[in_front..], &back[start - in_front..]].concat();
            let done = self.merge(if start > 0 { DOUBT } else { EDGE }, &end, DOUBT, drop);
            if done > 0 || start == 0 {
                return start + done;
            }
            size *= 4;
        }
    }

    /// Gives `take` the final pieces of `bases`, and returns where they end, or 0 if there are none.
    fn merge(&self, first: u32, bases: &[u8], last: u32, mut take: impl FnMut(u32)) -> usize {
        SCRATCH.with_borrow_mut(|Window { symbols, best }| {
            let ids = [first].into_iter().chain(bases.iter().copied().map(base_id)).chain([last]);
            symbols.clear();
            symbols.extend(ids.zip(0u32..).map(|(id, place)| Symbol {
                id,
                before: place.wrapping_sub(1),
                after: place + 1,
            }));
            let leaves = symbols.len();
            best.clear();
            best.resize(2 * leaves, NO_MERGE);
            for place in 0..leaves - 1 {
                best[leaves + place] = self.next_merge(symbols, place, None);
            }
            (1..leaves).rev().for_each(|node| best[node] = best[2 * node].min(best[2 * node + 1]));

            while best[1] != NO_MERGE {
                let (rank, place) = ((best[1] >> 32) as u32, best[1] as u32 as usize);
                let gone = symbols[place].after as usize;
                let doubtful = symbols[place].id == DOUBT || symbols[gone].id == DOUBT;
                symbols[place].id = if doubtful { DOUBT } else { self.made[rank as usize] };
                symbols[place].after = symbols[gone].after;
                let Symbol { before, after, .. } = symbols[place];
                if let Some(next) = symbols.get_mut(after as usize) {
                    next.before = place as u32;
                }
                let mut set = |place: usize, mut merge: u64| {
                    let mut node = leaves + place;
                    while node > 0 {
                        best[node] = merge;
                        (merge, node) = (merge.min(best[node ^ 1]), node / 2);
                    }
                };
                set(gone, NO_MERGE);
                set(place, self.next_merge(symbols, place, Some(rank)));
                if place > 0 {
                    set(before as usize, self.next_merge(symbols, before as usize, Some(rank)));
                }
            }

            let (mut place, mut end) = (symbols[0].after as usize, 0);
            while let Some(&Symbol { id: id @ 2.., after, .. }) = symbols.get(place) {
                take(id);
                (place, end) = (after as usize, after as usize - 1);
            }
            end
        })
    }

    /// The leaf for the symbol at `place`, just after a merge of the rank `now`.
    #[inline]
    fn next_merge(&self, symbols: &[Symbol], place: usize, now: Option<u32>) -> u64 {
        let Some(right) = symbols.get(symbols[place].after as usize) else { return NO_MERGE };
        // Merges of one rank go from left to right, so only doubt on the left can use it again.
        let first = |id: u32, side: usize, passed: u32| {
            let (ranks, from) = (
                &self.sides[id as usize][side],
                now.filter(|_| self.ordered).map_or(0, |now| now + passed),
            );
            ranks.get(ranks.partition_point(|&rank| rank < from))
        };
        let rank = match (symbols[place].id, right.id) {
            (DOUBT, right) => first(right, 1, 0),
            (left, DOUBT) => first(left, 0, 1),
            (left, right) => self.ranks.get(&pair(left, right)),
        };
        rank.map_or(NO_MERGE, |&rank| u64::from(rank) << 32 | place as u64)
    }
}
