//! Finding hits. Every engine takes base codes and gives the same [`Hit`]s.

mod counting;
mod cpu;
pub mod cuda;
mod engine;
mod hit;
mod ids;
mod joining;
mod reference;
mod shares;
#[cfg(test)]
mod tests;

pub use counting::counts_to_offsets;
pub use cpu::{Cpu, Isa};
pub use engine::{Engine, Scanner, WRONG_RESULTS, Wanted};
pub use hit::Hit;
pub use ids::{IdMaker, IdTables, Ids, OwnedIds, TrieNode};
pub use joining::{Joining, Warn};
#[cfg(feature = "cli")]
pub use joining::{is_starting, stop_waiting_for_start_ups};
pub use reference::Reference;
