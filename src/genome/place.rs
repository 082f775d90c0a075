//! Where a base lies: in which record, at which coordinate, and on which strand it is read.

use std::ops::Range;

/// A point in one of a run's inputs, from which bases are read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place<'a> {
    /// Which of the run's inputs, from 0.
    pub input: u32,
    /// The record's name.
    pub name: &'a str,
    pub position: Position,
    /// What the user calls the region that is being read. It is empty unless such names are wanted.
    pub region_name: &'a str,
}

impl<'a> Place<'a> {
    /// A place in no named region.
    pub fn new(input: u32, name: &'a str, position: Position) -> Self {
        Self { input, name, position, region_name: "" }
    }

    /// Appends its names to `names`.
    pub fn store(self, names: &mut String) -> StoredPlace {
        let [name, region_name] = [self.name, self.region_name].map(|name| {
            names.push_str(name);
            names.len() - name.len()..names.len()
        });
        StoredPlace { input: self.input, name, position: self.position, region_name }
    }

    /// All coordinates are below this, so that adding a length to one cannot overflow.
    pub const LIMIT: u64 = 1 << 62;
}

/// A [`Place`] whose names are ranges of a text that it shares with others, so that it costs no allocation.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredPlace {
    input: u32,
    name: Range<usize>,
    pub position: Position,
    region_name: Range<usize>,
}

impl StoredPlace {
    /// `names` is the text that it was [stored](Place::store) in.
    #[inline]
    pub fn get<'a>(&self, names: &'a str) -> Place<'a> {
        let name = &names[self.name.clone()];
        let region_name = &names[self.region_name.clone()];
        Place { input: self.input, name, position: self.position, region_name }
    }
}

/// A boundary between two bases of a record, and the direction in which reading goes on from it.
/// On both strands the number is the count of the record's bases to the left of the boundary.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Position {
    /// On the plus strand, reading goes towards higher coordinates.
    Forward(u64),
    /// On the minus strand, reading goes towards lower coordinates.
    Reverse(u64),
}

impl Position {
    /// The start of a record, on the plus strand.
    pub const START: Self = Self::Forward(0);

    /// Where reading `span` begins: at its start on the plus strand, and at its end on the minus strand.
    pub fn first_of(span: &Range<u64>, reverse: bool) -> Self {
        if reverse { Self::Reverse(span.end) } else { Self::Forward(span.start) }
    }

    pub fn coordinate(self) -> u64 {
        match self {
            Self::Forward(coordinate) | Self::Reverse(coordinate) => coordinate,
        }
    }

    pub fn is_reverse(self) -> bool {
        matches!(self, Self::Reverse(_))
    }

    /// The position once `bases` more have been read. On the minus strand it stops at the record's
    /// start, which only the token lengths of a damaged store could pass.
    pub fn after(self, bases: u64) -> Self {
        match self {
            Self::Forward(coordinate) => Self::Forward(coordinate + bases),
            Self::Reverse(coordinate) => Self::Reverse(coordinate.saturating_sub(bases)),
        }
    }

    /// The position before the last `bases` were read.
    pub fn before(self, bases: u64) -> Self {
        match self {
            Self::Forward(coordinate) => Self::Forward(coordinate - bases),
            Self::Reverse(coordinate) => Self::Reverse(coordinate + bases),
        }
    }

    /// The plus-strand coordinates of some bases, whose `offsets` count from here in reading order.
    pub fn span(self, offsets: Range<u64>) -> Range<u64> {
        let near = self.after(offsets.start).coordinate();
        let far = self.after(offsets.end).coordinate();
        if self.is_reverse() { far..near } else { near..far }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_count_from_the_end_of_a_span_on_the_minus_strand() {
        assert_eq!(Position::first_of(&(100..200), false).span(10..15), 110..115);
        assert_eq!(Position::first_of(&(100..200), true).span(10..15), 185..190);
        assert_eq!(Position::Reverse(200).after(10).before(4), Position::Reverse(194));
    }
}
