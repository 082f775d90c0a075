//! Rough estimates of how many random words stay within a budget, by which both engines plan their seeds.

/// Deficits are estimated in this many steps of the budget.
pub const STEPS: usize = 64;

/// The share of random bases that have each step of deficit.
pub type Shares = [f32; STEPS];

/// Takes a share for each step of deficit, and gives the shares with a random base in one more column.
/// Those that pass the budget are dropped. It serves for shares up to each step too.
#[inline]
pub fn add_column(values: &Shares, deficits: [u32; 4], budget: u32) -> Shares {
    let mut padded = [0.0; 2 * STEPS];
    padded[STEPS..].copy_from_slice(values);
    let scale = (STEPS - 1) as f32 / budget.max(1) as f32;
    let mut means = [0.0; STEPS];
    for deficit in deficits {
        let steps = ((deficit as f32 * scale + 0.5) as usize).min(STEPS);
        for (mean, value) in means.iter_mut().zip(&padded[STEPS - steps..]) {
            *mean += value / 4.0;
        }
    }
    means
}
