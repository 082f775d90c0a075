//! Applying merges by rank, leftmost first, to a run of any length.
//!
//! A run is merged a window at a time. What lies beyond a window's edge is one symbol, *doubt*, which
//! swallows its neighbour at the first rank at which that could merge with anything. What doubt has
//! not swallowed at the end is final, whatever lies beyond. Any stretch of final pieces is also how
//! its bases split alone, so the next window begins where they end.

use rustc_hash::FxHashMap;

use super::Search;
use crate::token::vocabulary::{FIRST_PIECE, base_id};

/// A symbol that stands for the end of a run, and merges with nothing.
const EDGE: u32 = 0;
/// A symbol that stands for whatever bases lie beyond a window.
const DOUBT: u32 = 1;
/// The bases in a window. The size doubles whenever doubt swallows half of a window.
const WINDOW: usize = 4096;

/// A merge that could be applied next: its rank, and the index of its left symbol. They are packed
/// in one integer, so that the least is the one of the lowest rank, and of those the leftmost.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate(u64);

impl Candidate {
    /// Comes after every real candidate.
    const NONE: Self = Self(u64::MAX);

    fn new(rank: u32, index: usize) -> Self {
        Self(u64::from(rank) << 32 | index as u64)
    }

    fn rank(self) -> u32 {
        (self.0 >> 32) as u32
    }

    fn index(self) -> usize {
        self.0 as u32 as usize
    }
}

/// The ranks of the merges that one id takes part in, each in ascending order.
#[derive(Clone, Default)]
struct Uses {
    as_left: Vec<u32>,
    as_right: Vec<u32>,
}

pub struct Merger {
    /// The rank of the merge of each [`pair`] of ids.
    ranks: FxHashMap<u64, u32>,
    /// The id that the merge of each rank makes.
    made: Vec<u32>,
    /// The merges that use each id.
    uses: Vec<Uses>,
    /// Whether every merge comes after those that make its parts, as training has it. Then a rank
    /// that has passed cannot come again.
    ordered: bool,
    /// A faster way to the same pieces, which needs ordered merges.
    search: Option<Box<Search>>,
}

#[derive(Clone, Copy)]
struct Symbol {
    id: u32,
    /// The indices of its neighbours. A symbol's index is the offset of its first base plus one,
    /// since the window's left edge is symbol 0.
    before: u32,
    after: u32,
}

#[derive(Default)]
struct Workspace {
    symbols: Vec<Symbol>,
    /// A tournament tree, in which each node is the least of its two children, and node 1 is the
    /// root. The leaves are the merges of each symbol with the one after it.
    best: Vec<Candidate>,
}

thread_local! {
    /// The gaps between motif tokens are a few bases long, and must not cost an allocation each.
    static SCRATCH: std::cell::RefCell<Workspace> = Default::default();
}

fn pair(left: u32, right: u32) -> u64 {
    u64::from(left) << 32 | u64::from(right)
}

impl Merger {
    pub fn new(merges: &[[u32; 3]], pieces: &[String]) -> Self {
        let ids = FIRST_PIECE as usize + pieces.len();
        let mut ranks = FxHashMap::default();
        let mut uses = vec![Uses::default(); ids];
        let mut ordered = true;
        for (&[left, right, whole], rank) in merges.iter().zip(0..) {
            ranks.insert(pair(left, right), rank);
            uses[left as usize].as_left.push(rank);
            uses[right as usize].as_right.push(rank);
            let Uses { as_left, as_right } = &uses[whole as usize];
            ordered &= as_left.is_empty() && as_right.is_empty();
        }
        // A pair that is listed twice has its later rank.
        let is_in_force =
            |&(&[left, right, _], rank): &(&[u32; 3], u32)| ranks[&pair(left, right)] == rank;
        let distinct = merges.iter().zip(0..).filter(is_in_force).map(|(merge, _)| *merge);
        let search = ordered.then(|| Search::new(distinct, pieces)).flatten().map(Box::new);
        Self { ranks, made: merges.iter().map(|merge| merge[2]).collect(), uses, ordered, search }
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

    /// An offset near the end of a run at which one piece ends and the next begins, whatever bases
    /// may follow. The run is `front` and then `back`.
    pub fn final_boundary(&self, front: &[u8], back: &[u8]) -> usize {
        self.final_boundary_within(front, back, WINDOW / 32)
    }

    /// Looks at the run's last `size` bases, and at more for as long as doubt swallows them all.
    pub(super) fn final_boundary_within(
        &self,
        front: &[u8],
        back: &[u8],
        mut size: usize,
    ) -> usize {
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

    /// Merges `bases` between the symbols `first` and `last`, each [`EDGE`] or [`DOUBT`]. Gives
    /// `take` the final pieces, and returns the offset where they end, or 0 if there are none.
    fn merge(&self, first: u32, bases: &[u8], last: u32, mut take: impl FnMut(u32)) -> usize {
        SCRATCH.with_borrow_mut(|Workspace { symbols, best }| {
            let ids = [first].into_iter().chain(bases.iter().copied().map(base_id)).chain([last]);
            symbols.clear();
            symbols.extend(ids.zip(0u32..).map(|(id, index)| Symbol {
                id,
                before: index.wrapping_sub(1),
                after: index + 1,
            }));
            let leaves = symbols.len();
            best.clear();
            best.resize(2 * leaves, Candidate::NONE);
            for index in 0..leaves - 1 {
                best[leaves + index] = self.next_merge(symbols, index, None);
            }
            (1..leaves).rev().for_each(|node| best[node] = best[2 * node].min(best[2 * node + 1]));

            while best[1] != Candidate::NONE {
                let rank = best[1].rank();
                let index = best[1].index();
                let gone = symbols[index].after as usize;
                let doubtful = symbols[index].id == DOUBT || symbols[gone].id == DOUBT;
                symbols[index].id = if doubtful { DOUBT } else { self.made[rank as usize] };
                symbols[index].after = symbols[gone].after;
                let Symbol { before, after, .. } = symbols[index];
                if let Some(next) = symbols.get_mut(after as usize) {
                    next.before = index as u32;
                }
                // Sets a leaf, and brings the nodes above it up to date.
                let mut set = |index: usize, mut merge: Candidate| {
                    let mut node = leaves + index;
                    while node > 0 {
                        best[node] = merge;
                        let sibling = node ^ 1;
                        merge = merge.min(best[sibling]);
                        node /= 2;
                    }
                };
                set(gone, Candidate::NONE);
                set(index, self.next_merge(symbols, index, Some(rank)));
                if index > 0 {
                    set(before as usize, self.next_merge(symbols, before as usize, Some(rank)));
                }
            }

            let mut index = symbols[0].after as usize;
            let mut end = 0;
            while let Some(&Symbol { id, after, .. }) = symbols.get(index)
                && !matches!(id, EDGE | DOUBT)
            {
                take(id);
                index = after as usize;
                end = index - 1;
            }
            end
        })
    }

    /// The merge of the symbol at `index` with the one after it. `now` is the rank of the merge
    /// that was just applied, if any.
    #[inline]
    fn next_merge(&self, symbols: &[Symbol], index: usize, now: Option<u32>) -> Candidate {
        let Some(right) = symbols.get(symbols[index].after as usize) else {
            return Candidate::NONE;
        };
        // Doubt takes its neighbour at the first rank that uses the neighbour and can still come.
        // If the merges are ordered, ranks before `now` cannot. Merges of one rank go from left to
        // right, so `now` itself can still come for doubt on the left, but not for doubt on the
        // right.
        let now = now.filter(|_| self.ordered);
        let first_from = |ranks: &[u32], from: u32| {
            ranks.get(ranks.partition_point(|&rank| rank < from)).copied()
        };
        let rank = match (symbols[index].id, right.id) {
            (DOUBT, right) => first_from(&self.uses[right as usize].as_right, now.unwrap_or(0)),
            (left, DOUBT) => {
                first_from(&self.uses[left as usize].as_left, now.map_or(0, |now| now + 1))
            }
            (left, right) => self.ranks.get(&pair(left, right)).copied(),
        };
        rank.map_or(Candidate::NONE, |rank| Candidate::new(rank, index))
    }
}
