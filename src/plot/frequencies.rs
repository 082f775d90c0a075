//! A bar for each of a store's commonest TFs.

use super::canvas::{Canvas, GREY, INK, short, text_width};
use crate::store::Summary;

pub fn frequencies(summary: &Summary, top: usize) -> Canvas {
    const ROW: f64 = 18.0;
    const LONGEST_BAR: f64 = 440.0;
    let mut canvas = Canvas::default();
    let shown = &summary.tfs[..top.min(summary.tfs.len())];
    let title = format!(
        "The commonest {} of {} TFs, in {} motif tokens",
        shown.len(),
        summary.tfs.len(),
        summary.motif_tokens
    );
    canvas.text([16.0, 26.0], 14.0, INK, &title);
    let widest_name = shown.iter().map(|tf| text_width(&short(&tf.name), 12.0)).fold(0.0, f64::max);
    let left = 24.0 + widest_name;
    canvas.height = 44.0;
    for tf in shown {
        let y = canvas.height;
        let name = short(&tf.name);
        let length = LONGEST_BAR * tf.tokens as f64 / shown[0].tokens as f64;
        canvas.text([left - 8.0 - text_width(&name, 12.0), y + 11.0], 12.0, INK, &name);
        canvas.rectangle([left, y, length, ROW - 4.0], "#255c99");
        let share = 100.0 * tf.tokens as f64 / summary.motif_tokens as f64;
        canvas.text(
            [left + length + 6.0, y + 11.0],
            11.0,
            GREY,
            &format!("{} ({share:.1}%)", tf.tokens),
        );
        canvas.height += ROW;
    }
    canvas.height += 12.0;
    canvas
}
