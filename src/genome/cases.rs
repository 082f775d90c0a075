//! Counting the records or regions that are odd in one way, for a single warning about them all.

#[derive(Default)]
pub struct Cases {
    count: u64,
    first: Option<String>,
}

impl Cases {
    pub fn add(&mut self, name: impl FnOnce() -> String) {
        self.count += 1;
        self.first.get_or_insert_with(name);
    }

    /// Says how many `are_odd`, and names the first. There is none if there was no case.
    pub fn warning(&self, are_odd: &str) -> Option<String> {
        self.first.as_ref().map(|first| format!("{} {are_odd}, first {first}", self.count))
    }
}
