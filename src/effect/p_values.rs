//! The exact p-value of any score. A library keeps only those of the scores that pass.

use std::sync::OnceLock;

use crate::motif::{Background, Motif};

/// The p-values of one motif's scores. All of them would take a hundred megabytes for a thousand motifs,
/// and most are never asked for. So they are worked out in bands, each when it is first needed.
pub struct PValues<'a> {
    motif: &'a Motif,
    background: Background,
    /// By their distance below the worst score that passes.
    bands: Vec<OnceLock<Box<[f64]>>>,
}

impl<'a> PValues<'a> {
    const BAND: usize = 512;

    pub fn new(motif: &'a Motif, background: Background) -> Self {
        let worst: u32 = motif.deficits().iter().filter_map(|column| column.iter().max()).sum();
        let failing = (1 + worst as usize).saturating_sub(motif.tail.len());
        Self { motif, background, bands: vec![OnceLock::new(); failing.div_ceil(Self::BAND)] }
    }

    /// Of a score that lies `deficit` below the best.
    pub fn get(&self, deficit: u32) -> f64 {
        let tail = &self.motif.tail;
        let Some(below) = (deficit as usize).checked_sub(tail.len()) else {
            return tail[deficit as usize];
        };
        let band = below / Self::BAND;
        let work_out = || {
            let first = tail.len() + band * Self::BAND;
            self.motif.p_values(self.background, first + Self::BAND)[first..].into()
        };
        self.bands[band].get_or_init(work_out)[below % Self::BAND]
    }
}
