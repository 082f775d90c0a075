//! Pictures, as SVG or PNG: the tokens of a region, and the TFs of a store.

mod canvas;
mod frequencies;
mod logo;
mod picture;
mod raster;
mod region;

pub use picture::View;
