//! Finding hits. Every engine takes base codes and gives the same [`Hit`]s.

mod counting;
mod cpu;
pub mod cuda;
mod engine;
mod hit;
mod joining;
mod plan;
mod reference;
#[cfg(test)]
mod tests;

pub use counting::counts_to_offsets;
pub use cpu::{Cpu, Isa};
pub use engine::{DeviceTime, Engine, Scanner, WRONG_RESULTS};
pub use hit::Hit;
pub use joining::{Joining, Warn};
pub use reference::Reference;
