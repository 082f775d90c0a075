//! A column of text, in which each distinct text is kept once.

use rustc_hash::FxHashMap;

#[derive(Clone, Debug, Default)]
pub struct Labels {
    /// For each row, the place of its text in `texts`, or [`MISSING`](Self::MISSING).
    pub codes: Vec<i32>,
    /// In the order in which they first came.
    pub texts: Vec<String>,
    code_of_text: FxHashMap<String, i32>,
}

impl Labels {
    /// The code of a row with no value, as in pandas.
    pub const MISSING: i32 = -1;

    /// A column that is complete: no row may be pushed.
    #[cfg(feature = "python")]
    pub fn from_codes(codes: Vec<i32>, texts: Vec<String>) -> Self {
        Self { codes, texts, ..Self::default() }
    }

    pub fn push(&mut self, text: &str) {
        self.push_repeated(text, 1);
    }

    pub fn push_repeated(&mut self, text: &str, rows: usize) {
        if rows > 0 {
            let code = self.code(text);
            self.codes.resize(self.codes.len() + rows, code);
        }
    }

    pub fn push_missing(&mut self) {
        self.codes.push(Self::MISSING);
    }

    pub fn rows(&self) -> impl Iterator<Item = Option<&str>> {
        self.codes.iter().map(|&code| usize::try_from(code).ok().map(|code| &*self.texts[code]))
    }

    /// The codes and the texts, with the texts in order, since pandas sorts a column by its codes.
    pub fn into_sorted(self) -> (Vec<i32>, Vec<String>) {
        if self.texts.is_sorted() {
            return (self.codes, self.texts);
        }
        let mut texts = Vec::from_iter(self.texts.into_iter().enumerate());
        texts.sort_unstable_by(|(_, a), (_, b)| a.cmp(b));
        let mut new_codes = vec![0; texts.len()];
        for (new_code, &(old_code, _)) in texts.iter().enumerate() {
            new_codes[old_code] = new_code as i32;
        }
        let mut codes = self.codes;
        for code in codes.iter_mut().filter(|code| **code != Self::MISSING) {
            *code = new_codes[*code as usize];
        }
        (codes, texts.into_iter().map(|(_, text)| text).collect())
    }

    fn code(&mut self, text: &str) -> i32 {
        if let Some(&code) = self.code_of_text.get(text) {
            return code;
        }
        let code = self.texts.len() as i32;
        self.texts.push(text.into());
        self.code_of_text.insert(text.into(), code);
        code
    }
}

/// Labels whose texts already have small numbers, such as token ids. No row's text is hashed.
#[derive(Default)]
pub struct NumberedLabels {
    pub labels: Labels,
    code_of_number: Vec<Option<i32>>,
}

impl NumberedLabels {
    /// A number must always come with the same text.
    #[inline(always)]
    pub fn push(&mut self, number: usize, text: &str) {
        let code = match self.code_of_number.get(number) {
            Some(&Some(code)) => code,
            _ => self.add(number, text),
        };
        self.labels.codes.push(code);
    }

    /// As [`push`](Self::push) for each number, but asks for a text only when its number is new.
    pub fn extend<'a>(
        &mut self,
        numbers: impl Iterator<Item = usize>,
        text_of: impl Fn(usize) -> &'a str,
    ) {
        let mut codes = std::mem::take(&mut self.labels.codes);
        codes.extend(numbers.map(|number| match self.code_of_number.get(number) {
            Some(&Some(code)) => code,
            _ => self.add(number, text_of(number)),
        }));
        self.labels.codes = codes;
    }

    #[cold]
    fn add(&mut self, number: usize, text: &str) -> i32 {
        if self.code_of_number.len() <= number {
            self.code_of_number.resize(number + 1, None);
        }
        *self.code_of_number[number].insert(self.labels.code(text))
    }
}
