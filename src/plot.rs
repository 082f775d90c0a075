//! Pictures, as SVG or PNG: the tokens of a region, and the TFs of a store.

mod canvas;
mod frequencies;
mod logo;
mod raster;
mod region;

pub use canvas::Canvas;
pub use frequencies::frequencies;
pub use region::{MAX_BASES, RegionView};
