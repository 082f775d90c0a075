//! Sequence logos. A column's height is its information, and each base has its share of that.

use super::canvas::{BASE_COLOURS, Canvas};
use crate::motif::{Background, Motif};

/// The outlines of A, C, G and T in a box of 100 by 100.
const OUTLINES: [&str; 4] = [
    "M0 100L38 0H62L100 100H77L68 74H32L23 100ZM38 57H62L50 22Z",
    "M98 28A51 50 0 1 0 98 72L78 64A29 32 0 1 1 78 36Z",
    "M96 26A50 50 0 1 0 100 68V46H54V62H78A29 32 0 1 1 77 35Z",
    "M0 0H100V18H61V100H39V18H0Z",
];

/// Draws a motif, or its reverse complement. A column of two bits fills the frame's height.
pub fn draw(
    canvas: &mut Canvas,
    motif: &Motif,
    background: Background,
    reverse: bool,
    [x, y, width, height]: [f64; 4],
) {
    let step = width / motif.len() as f64;
    for (column, probabilities) in motif.probabilities(background).enumerate() {
        let mut shares = [0, 1, 2, 3].map(|base| {
            let drawn_base = if reverse { 3 - base } else { base };
            (probabilities[base], drawn_base)
        });
        // The rarest base is drawn first, at the bottom.
        shares.sort_by(|a, b| a.0.total_cmp(&b.0));
        let bits = 2.0 + shares.iter().map(|(share, _)| share * share.log2()).sum::<f64>();
        let drawn_column = if reverse { motif.len() - 1 - column } else { column };
        let left = x + step * drawn_column as f64;
        let mut top = y + height;
        for (share, base) in shares {
            let tall = share * bits / 2.0 * height;
            top -= tall;
            if tall > 0.4 {
                canvas.outline([left, top, step - 1.0, tall], OUTLINES[base], BASE_COLOURS[base]);
            }
        }
    }
}
