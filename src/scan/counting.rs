//! The step that every counting sort shares.

/// Replaces each count by the sum of those before it, which is where its items begin once sorted.
#[inline(always)]
pub fn counts_to_offsets(counts: &mut [u32]) {
    let mut total = 0;
    for count in counts {
        let offset = total;
        total += *count;
        *count = offset;
    }
}
