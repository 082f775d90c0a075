//! Finding hits. Every engine takes base codes and gives the same [`Hit`]s.

mod engine;
mod hit;
mod reference;

pub use engine::{DeviceTime, Engine, Scanner};
pub use hit::Hit;
pub use reference::Reference;
