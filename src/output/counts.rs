//! A table with a row for each sequence, and a column for each TF's hits or tokens.

use std::sync::Arc;

use super::decimal;
use super::fields::{extend_by_span, extend_line, span_fields};
use crate::disk::OutputFile;
use crate::error::Result;
use crate::genome::Position;
use crate::run::{FileSink, Rendered, Renderer, Sink};
use crate::table::{Extras, quoted};
use crate::token::{Tokens, TokensOf, Vocabulary};

struct CountRow {
    name: String,
    region_name: String,
    first: Position,
    bases: u64,
    counts: Vec<u64>,
}

impl CountRow {
    fn new(vocabulary: &Vocabulary, part: &TokensOf) -> Self {
        let tfs = vocabulary.tokens.len() - vocabulary.first_motif as usize;
        let mut row = Self {
            name: part.place.name.into(),
            region_name: part.place.region_name.into(),
            first: part.place.position,
            bases: 0,
            counts: vec![0; tfs],
        };
        row.add(vocabulary, part);
        row
    }

    fn add(&mut self, vocabulary: &Vocabulary, part: &TokensOf) {
        self.bases += part.bases;
        part.ids
            .iter()
            .filter_map(|id| id.checked_sub(vocabulary.first_motif))
            .for_each(|tf| self.counts[tf as usize] += 1);
    }

    fn write(self, extras: &Extras, out: &mut Vec<u8>) -> Result<()> {
        let span = self.first.span(0..self.bases);
        span_fields(&quoted(&self.name), span.start, span.end, out);
        for count in self.counts {
            out.push(b'\t');
            decimal::integer(count, out);
        }
        out.push(b'\n');
        if extras.region_names {
            extend_line(out, |out| out.extend(quoted(&self.region_name).as_bytes()));
        }
        if let Some(mut shifts) = extras.shifts_of(&self.name)? {
            extend_by_span(shifts.reference_span(span), out);
        }
        Ok(())
    }
}

pub struct CountTable {
    file: OutputFile,
    vocabulary: Arc<Vocabulary>,
    /// The last sequence, which may go on.
    open: Option<CountRow>,
    extras: Extras,
}

impl CountTable {
    pub fn new(file: OutputFile, vocabulary: Arc<Vocabulary>, extras: Extras) -> Self {
        let names = vocabulary.tokens[vocabulary.first_motif as usize..]
            .iter()
            .map(|token| quoted(Vocabulary::name_in(token)));
        let mut columns = Vec::from(["sequence", "start", "end"].map(quoted));
        columns.extend(names);
        columns.extend(extras.last_columns().map(|name| quoted(name)));
        let file = file.with_header(columns.join("\t") + "\n");
        Self { file, vocabulary, open: None, extras }
    }

    /// Writes the open row.
    fn close(&mut self) -> Result<()> {
        let Some(row) = self.open.take() else { return Ok(()) };
        let mut line = Vec::new();
        row.write(&self.extras, &mut line)?;
        self.file.put(&line)
    }
}

impl Sink for CountTable {
    /// Workers format the sequences that begin in their batch, but for the last.
    fn renderer(&self) -> Renderer {
        let vocabulary = self.vocabulary.clone();
        let extras = self.extras.clone();
        let max_rows = (1 << 26) / (256 + vocabulary.accessions.len());
        let render = move |tokens: &Tokens, rendered: &mut Rendered| {
            rendered.bytes.clear();
            for part in tokens
                .parts()
                .take(tokens.parts().count().saturating_sub(1))
                .filter(|part| part.opens)
            {
                CountRow::new(&vocabulary, &part).write(&extras, &mut rendered.bytes)?;
            }
            Ok(())
        };
        // One start can have two hits of each matrix.
        Renderer {
            max_rows: max_rows.max(2 * self.vocabulary.accessions.len()),
            render: Box::new(render),
            ..Renderer::none(false)
        }
    }

    fn write(&mut self, tokens: &Tokens, rendered: &mut Rendered) -> Result<()> {
        if let (Some(row), Some(first)) =
            (&mut self.open, tokens.parts().next().filter(|first| !first.opens))
        {
            row.add(&self.vocabulary, &first);
        }
        if let Some(last) = tokens.parts().last().filter(|last| last.opens) {
            self.close()?;
            self.file.put(&rendered.bytes)?;
            self.open = Some(CountRow::new(&self.vocabulary, &last));
        }
        Ok(())
    }
}

impl FileSink for CountTable {
    fn finish(mut self: Box<Self>) -> Result<()> {
        self.close()?;
        self.file.finish()
    }
}
