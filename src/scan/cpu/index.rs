//! For each anchor word, the probes that are still possible, and their tables.

use std::cmp::Reverse;

use bytemuck::{Pod, Zeroable};

use super::bytes::{ByteScale, ByteTables};
use super::exact::{ExactTables, FirstProbe, Window};
use super::probes::{PhasePlan, ProbePlan, column};
use super::samples::reverse_complement;
use super::shape::{MAX_ANCHOR, MAX_PLANES, Shape};
use crate::motif::Pattern;
use crate::scan::shares::STEPS;

/// A probe has a [`ProbeHeader`] in place of its first table, and then a table for each plane. There
/// is room for one more, so that every probe begins a cache line.
pub const PROBE_TABLES: usize = MAX_PLANES + 2;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct ProbeHeader {
    /// The plane that each table is for.
    pub planes: [u8; MAX_PLANES],
    /// The pattern's slot in the [`ExactTables`]. Its other strand has the slot beside it.
    pub slot: u16,
    /// The column where the anchor begins: in this pattern, and in its other strand.
    pub offsets: [i8; 2],
    /// As in a [`Window`].
    pub repeats: u8,
}

impl ProbeHeader {
    /// The pattern's window for a sample at position zero, and for such a sample that is flipped.
    #[inline(always)]
    pub fn windows(&self) -> [Window; 2] {
        let Self { slot, offsets, repeats, .. } = *self;
        [Window::new(slot, repeats, offsets[0]), Window::new(slot ^ 1, repeats, offsets[1])]
    }
}

/// A probe that an anchor word leaves within budget. From the lowest bits up it has the lanes' credit
/// (8 bits), the number of look-ups (4) and the probe (20).
#[derive(Clone, Copy, Zeroable)]
pub struct Entry(u32);

impl Entry {
    fn new(probe: usize, look_ups: u8, credit: u8) -> Self {
        Self((probe as u32) << 12 | u32::from(look_ups) << 8 | u32::from(credit))
    }

    #[inline(always)]
    pub fn probe(self) -> usize {
        self.0 as usize >> 12
    }

    #[inline(always)]
    pub fn look_ups(self) -> usize {
        self.0 as usize >> 8 & 15
    }

    #[inline(always)]
    pub fn credit(self) -> u8 {
        self.0 as u8
    }
}

/// A motif that is found by its anchors.
pub struct Anchored<'a> {
    /// One or both of its strands.
    pub strands: Vec<&'a Pattern>,
    /// For the first strand. Those of the other are their mirror images.
    pub phases: Vec<PhasePlan>,
}

impl Anchored<'_> {
    /// Each probe, with what its windows [repeat](Window).
    fn probes(&self) -> impl Iterator<Item = (&ProbePlan, u8)> {
        self.phases.iter().zip(1..).flat_map(|(phase, number)| {
            std::iter::once((&phase.first, 0))
                .chain(phase.second.as_ref().map(|plan| (plan, number)))
        })
    }
}

pub struct AnchorIndex {
    pub shape: Shape,
    /// For each word, its entries in the order of their numbers of look-ups. Only the words that are
    /// not flipped have any.
    entries: Vec<Entry>,
    /// Where each word's entries begin, and where the last end.
    list_starts: Vec<u32>,
    /// [`PROBE_TABLES`] for each probe.
    pub tables: ByteTables,
    pub exact: ExactTables,
}

impl AnchorIndex {
    pub fn new(mut motifs: Vec<Anchored>, shape: Shape) -> Self {
        motifs.sort_by_key(|motif| Reverse(motif.strands[0].deficits.len()));
        let probes = 2 * motifs.iter().flat_map(Anchored::probes).count();
        let mut tables = ByteTables::new(probes * PROBE_TABLES, shape.group);
        let mut exact =
            ExactTables::new(&Vec::from_iter(motifs.iter().map(|motif| &motif.strands[..])));
        let mut lister = Lister::new(shape, probes);
        for (motif, first_slot) in motifs.iter().zip((0..=u16::MAX).step_by(2)) {
            // A flipped sample needs the other strand's probes, even if that strand is not scanned for.
            let first = motif.strands[0];
            for (pattern, is_mirrored) in [(first, false), (&first.reverse_complement(), true)] {
                let slot = first_slot + u16::from(is_mirrored);
                let on_strand = |plan: &ProbePlan| {
                    if is_mirrored { plan.mirrored(pattern, shape) } else { *plan }
                };
                for (plan, repeats) in motif.probes() {
                    let plan = on_strand(plan);
                    let offsets =
                        [plan.offset, plan.mirrored(pattern, shape).offset].map(|at| at as i8);
                    let header = ProbeHeader { planes: plan.planes, slot, offsets, repeats };
                    write_probe(&mut tables, lister.probes.len(), header, &plan, pattern, shape);
                    lister.add(pattern, &plan);
                }
                let first_probes = &mut exact.first_probes[usize::from(slot)];
                for (first_probe, phase) in first_probes.iter_mut().zip(&motif.phases) {
                    let ProbePlan { offset, word_budget, .. } = on_strand(&phase.first);
                    let inside =
                        |column: isize| column.clamp(0, pattern.deficits.len() as isize) as u8;
                    let columns = inside(offset)..inside(offset + shape.anchor as isize);
                    *first_probe = FirstProbe { columns, budget: word_budget };
                }
            }
        }
        let (entries, list_starts) = lister.lists();
        Self { shape, entries, list_starts, tables, exact }
    }

    #[inline(always)]
    pub fn list(&self, word: usize) -> &[Entry] {
        &self.entries[self.list_starts[word] as usize..self.list_starts[word + 1] as usize]
    }
}

/// Fills the tables of the probe with this number.
fn write_probe(
    tables: &mut ByteTables,
    number: usize,
    header: ProbeHeader,
    plan: &ProbePlan,
    pattern: &Pattern,
    shape: Shape,
) {
    let first_table = number * PROBE_TABLES;
    tables.bytes_mut(first_table)[..size_of::<ProbeHeader>()]
        .copy_from_slice(bytemuck::bytes_of(&header));
    let used = plan.look_ups.into_iter().max().unwrap_or(0);
    for (table, &plane) in (first_table + 1..).zip(&header.planes[..used.into()]) {
        let first = plan.offset + shape.plane_distance(plane.into());
        let columns = |place: usize| column(pattern, first + place as isize);
        tables.set(table, columns, ByteScale::for_budget(pattern.budget));
    }
}

/// Makes the words' lists. A word's deficit is that of its *head*, the first three bases, plus that of
/// its *tail*. Both are kept for all probes side by side, so that one word is tested against all at once.
struct Lister {
    shape: Shape,
    probes: Vec<ListedProbe>,
    /// For each head and each probe, what it leaves of the word's budget. That may be less than nothing.
    after_head: Vec<Vec<i32>>,
    tails: Vec<Vec<i32>>,
}

struct ListedProbe {
    scale: ByteScale,
    /// The part of the pattern's budget that is not the word's.
    reserved: u32,
    look_ups: [u8; STEPS],
}

const HEAD: usize = MAX_ANCHOR / 2;
const HEADS: usize = 1 << (2 * HEAD);

impl Lister {
    fn new(shape: Shape, probes: usize) -> Self {
        let rows = |count| Vec::from_iter((0..count).map(|_| Vec::with_capacity(probes)));
        Self {
            shape,
            probes: Vec::new(),
            after_head: rows(HEADS),
            tails: rows(shape.words() / HEADS),
        }
    }

    fn add(&mut self, pattern: &Pattern, plan: &ProbePlan) {
        let column = |place: usize| {
            if place < self.shape.anchor {
                column(pattern, plan.offset + place as isize)
            } else {
                [0; 4]
            }
        };
        let [head, tail] = [0, HEAD].map(|first| [first, first + 1, first + 2].map(column));
        let deficit = |columns: &[[u32; 4]; HEAD], word: usize| {
            (0..HEAD).map(|place| columns[place][word >> (2 * place) & 3] as i32).sum::<i32>()
        };
        for (word, row) in self.after_head.iter_mut().enumerate() {
            row.push(plan.word_budget as i32 - deficit(&head, word));
        }
        for (word, row) in self.tails.iter_mut().enumerate() {
            row.push(deficit(&tail, word));
        }
        let scale = ByteScale::for_budget(pattern.budget);
        self.probes.push(ListedProbe {
            scale,
            reserved: pattern.budget - plan.word_budget,
            look_ups: plan.look_ups,
        });
    }

    /// The entries of all the words, and where each word's begin.
    fn lists(&self) -> (Vec<Entry>, Vec<u32>) {
        let mut entries = Vec::new();
        let mut list_starts = vec![0];
        let mut by_look_ups: [Vec<Entry>; MAX_PLANES + 1] = Default::default();
        let mut listed = vec![0u32; self.probes.len() + 1];
        for word in 0..self.shape.words() {
            let flipped = reverse_complement(word as u64) >> (64 - 2 * self.shape.anchor);
            if word as u64 <= flipped {
                let after_head = &self.after_head[word % HEADS];
                let tail = &self.tails[word / HEADS];
                // Every probe is written, and counted only if it is listed, which spares a branch.
                let mut count = 0;
                for (probe, (left, tail)) in (0..).zip(after_head.iter().zip(tail)) {
                    listed[count] = probe;
                    count += usize::from(tail <= left);
                }
                for probe in listed[..count].iter().map(|&probe| probe as usize) {
                    let ListedProbe { scale, reserved, ref look_ups } = self.probes[probe];
                    let credit = scale.credit(reserved + (after_head[probe] - tail[probe]) as u32);
                    let look_ups = look_ups[usize::from(credit) * STEPS / 256];
                    by_look_ups[usize::from(look_ups)].push(Entry::new(probe, look_ups, credit));
                }
                by_look_ups.iter_mut().for_each(|list| entries.append(list));
            }
            list_starts.push(entries.len() as u32);
        }
        (entries, list_starts)
    }
}
