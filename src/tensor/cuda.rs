//! Making padded tensors with the kernels of kernels/rows.cuh. The host waits for the GPU only once,
//! to learn the tensors' width.
#![allow(unsafe_code)]

use std::sync::{Arc, Mutex};

use bytemuck::Zeroable;
use cudarc::driver::sys::{CUstream, CUstreamCaptureStatus};
use cudarc::driver::{CudaFunction, CudaStream};

use super::notes::{BaseNotes, TokenNote, check_hidden, note_hidden, visible_code};
use super::parameters::{Facts, RowParameters};
use super::places::{Destination, DeviceLetters, LetterRows};
use super::pool::{DeviceTensors, Pool};
use super::{Field, Padding, Shape, TokenRows};
use crate::dna::{self, UNKNOWN};
use crate::error::{Error, Result};
use crate::genome::{InMemory, Sequences, bad_letter};
use crate::run::Pipeline;
use crate::scan::cuda::driver::{self, Buffer, Grid, TransferBuffer};
use crate::scan::cuda::input::{InputLayout, Scan};
use crate::scan::cuda::launch::Gpu;
use crate::scan::cuda::probe::probe;
use crate::scan::{Hit, IdMaker, IdTables};
use crate::threads::lock;
use crate::token::{Masking, Mode, Rule};

/// In non-overlap mode, the kernel needs a round for each token of a tandem repeat. Longer rows could
/// take it too long, so the host makes their tokens.
const LONGEST_NON_OVERLAP_ROW: usize = 1 << 14;
/// With more hits than this, too, the host makes the tokens.
const MAX_HITS: usize = 1 << 24;
const BLOCK_THREADS: usize = 256;

struct MakerBuffers {
    input: TransferBuffer,
    directory: TransferBuffer,
    hits: TransferBuffer,
    /// As [`Facts`] lays them out.
    facts: TransferBuffer,
    /// A byte for each start, if the padding needs notes.
    base_notes: TransferBuffer,
    /// Tokens that the host made, and then their notes.
    staged: TransferBuffer,
    scratch: Buffer,
}

/// One GPU's stream and buffers. Calls from several threads take turns.
pub struct TensorMaker {
    buffers: Mutex<MakerBuffers>,
    /// The parameters that are the same for every call.
    fixed: RowParameters,
    _tables: [Buffer; 3],
    pack: CudaFunction,
    link: CudaFunction,
    tokenize: CudaFunction,
    pad: CudaFunction,
    /// A trainer waits for its batch, so this stream goes before the trainer's own.
    stream: Arc<CudaStream>,
    pool: Arc<Pool>,
    gpu: Arc<Gpu>,
}

impl TensorMaker {
    /// Loads the kernels on one of the pipeline's GPUs, and checks them against the host.
    pub fn new(pipeline: &Pipeline, gpu: Arc<Gpu>) -> Result<Self> {
        let model = &*pipeline.model;
        let stream = driver::urgent_stream(&gpu.device.context)?;
        let IdTables { motifs, k, trie } = model.tables();
        let motifs = Buffer::holding(&stream, &motifs)?;
        let class_scores = Buffer::holding(&stream, model.library.class_scores())?;
        let trie = Buffer::holding(&stream, &trie)?;
        let overlap = (model.choices.mode == Mode::Overlap).into();
        let transfer_buffer = || TransferBuffer::new(&stream, 1024);
        let maker = Self {
            buffers: Mutex::new(MakerBuffers {
                input: transfer_buffer()?,
                directory: transfer_buffer()?,
                hits: transfer_buffer()?,
                facts: transfer_buffer()?,
                base_notes: transfer_buffer()?,
                staged: transfer_buffer()?,
                scratch: Buffer::new(&stream, 0)?,
            }),
            fixed: RowParameters {
                motifs: motifs.address(),
                class_scores: class_scores.address(),
                trie: trie.address(),
                k,
                overlap,
                ..RowParameters::zeroed()
            },
            _tables: [motifs, class_scores, trie],
            pack: gpu.module.load_function("pack_rows")?,
            link: gpu.module.load_function("link_hits")?,
            tokenize: gpu.module.load_function("tokenize_rows")?,
            pad: gpu.module.load_function("pad_rows")?,
            pool: Pool::new(stream.clone()).into(),
            stream,
            gpu,
        };
        maker.check(pipeline)?;
        Ok(maker)
    }

    fn check(&self, pipeline: &Pipeline) -> Result<()> {
        let mut letters = dna::letters(&probe(&pipeline.model.library)[..1200]);
        letters[500..700].make_ascii_lowercase();
        let of_tokens = Masking { keep: 0.2, randomize: 0.2, ..Masking::of_tokens() };
        self.check_masking(pipeline, &letters, of_tokens)?;
        self.check_masking(pipeline, &letters, Masking::default())
    }

    fn check_masking(&self, pipeline: &Pipeline, letters: &[u8], masking: Masking) -> Result<()> {
        let rule = masking.rule(1, pipeline.model.vocabulary.tokens.len())?;
        let padding = Padding {
            specials: true,
            masking: Some((rule.dropping_labels(0.5), vec![7, 1 << 40])),
            details: true,
            base_ids: true,
            repeat_weight: Some(0.1),
            ..Padding::default()
        };
        let on_device = Buffer::holding(&self.stream, letters)?;
        let width = letters.len() / 2;
        let address = on_device.address();
        let letter_rows =
            LetterRows::Device(DeviceLetters { address, rows: 2, width, pitch: width });
        let made = self.run(pipeline, &letter_rows, &padding)?.to_host()?;
        let sequences = Vec::from_iter(letters.chunks(width));
        let expected = TokenRows::tokenize(pipeline, &sequences, &padding)?.pad(&padding)?;
        if made != expected {
            return Err(Error::Device(format!(
                "the {} is refused: on a test batch, its tokens differ from the host's",
                self.gpu.device.name
            )));
        }
        Ok(())
    }

    /// The handle of the stream that reads [`DeviceLetters`].
    pub fn stream(&self) -> usize {
        self.stream.cu_stream() as usize
    }

    pub fn ordinal(&self) -> usize {
        self.stream.context().ordinal()
    }

    /// Makes the tensors in memory of our own. When this returns, the letters have been read, and the
    /// kernel that writes the tensors is queued.
    pub fn run(
        &self,
        pipeline: &Pipeline,
        letter_rows: &LetterRows,
        padding: &Padding,
    ) -> Result<DeviceTensors> {
        let mut made = None;
        self.write(pipeline, letter_rows, padding, |shape| -> Result<Destination> {
            let tensors = made.insert(DeviceTensors::new(&self.pool, shape)?);
            let addresses = Field::ALL.map(|field| tensors.address(field));
            Ok(Destination { addresses, stream: self.stream() })
        })?;
        let tensors = made.expect("tensors that are written have been allocated");
        tensors.ready.record(&self.stream)?;
        Ok(tensors)
    }

    /// Makes the tensors in the memory that `place` gives, once their shape is known. When this returns,
    /// the letters have been read, and the kernel that writes the tensors is queued.
    pub fn write<E: From<Error>>(
        &self,
        pipeline: &Pipeline,
        letter_rows: &LetterRows,
        padding: &Padding,
        place: impl FnOnce(Shape) -> Result<Destination, E>,
    ) -> Result<(), E> {
        let buffers = &mut *lock(&self.buffers);
        driver::enter(self.stream.context())?;
        let (parameters, shape) = self.tokenize(pipeline, buffers, letter_rows, padding)?;
        Ok(self.pad(parameters, place(shape)?)?)
    }

    /// Leaves the rows' tokens on the device, with no work pending. Returns what padding them needs.
    fn tokenize(
        &self,
        pipeline: &Pipeline,
        buffers: &mut MakerBuffers,
        letter_rows: &LetterRows,
        padding: &Padding,
    ) -> Result<(RowParameters, Shape)> {
        let rows = letter_rows.count();
        padding.check(rows)?;
        let longest = letter_rows.width();
        let fits_one_scan = (1..=Hit::MAX_STARTS).contains(&rows.saturating_mul(longest + 1));
        let is_overlap = self.fixed.overlap == 1;
        let has_kmers = self.fixed.k > 0;
        let in_kernels =
            fits_one_scan && (is_overlap || (has_kmers && longest <= LONGEST_NON_OVERLAP_ROW));

        let layout = Facts { rows };
        buffers.facts.reserve(layout.words())?;
        let facts = &mut buffers.facts.host()[..layout.words()];
        facts.fill(Facts::UNSET);
        if let Some((_, indices)) = &padding.masking {
            for (fact, &index) in facts[layout.indices()].iter_mut().zip(indices) {
                *fact = index;
            }
        }

        let mut parameters = RowParameters {
            rows: rows as u32,
            // An unknown base follows each row, so that no hit spans two.
            pitch: longest as u32 + 1,
            facts: buffers.facts.address(),
            rule: padding.masking.as_ref().map_or(Rule::zeroed(), |(rule, _)| *rule),
            specials: padding.specials.into(),
            repeat_weight: padding.repeat_weight.unwrap_or(1.0),
            ..self.fixed
        };
        if !in_kernels
            || !self.tokenize_in_kernels(buffers, letter_rows, padding, &mut parameters)?
        {
            self.tokenize_on_host(pipeline, buffers, letter_rows, padding, &mut parameters)?;
        }
        let token_counts = &buffers.facts.host()[layout.token_counts()];
        let shape = padding.shape(token_counts.iter().map(|&count| count as usize))?;
        parameters.width = shape.width as u32;
        Ok((parameters, shape))
    }

    /// Queues the kernel that writes the tensors on the destination's stream. The tokens are finished
    /// by now, so that stream need not wait for ours.
    fn pad(&self, parameters: RowParameters, destination: Destination) -> Result<()> {
        let context = self.stream.context();
        // SAFETY: whoever made the destination promised a live stream of this context.
        let stream = unsafe { context.wrap_borrowed_stream(destination.stream as CUstream) };
        // A graph would run this kernel again, on the tokens of some later call.
        if stream.capture_status()? != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE {
            return Err(Error::Device(
                "a batch cannot be made inside a CUDA graph; make it outside, and copy it to the graph's inputs".into(),
            ));
        }
        let parameters = RowParameters { tensors: destination.addresses, ..parameters };
        let cells = parameters.rows as usize * parameters.width as usize;
        self.launch(&stream, &self.pad, &parameters, cells.div_ceil(BLOCK_THREADS))?;
        // The next call must not overwrite the tokens before this kernel has read them.
        Ok(self.stream.join(&stream)?)
    }

    /// Leaves the rows' tokens on the device, and their numbers in the facts. Returns false if there
    /// are too many hits for that.
    fn tokenize_in_kernels(
        &self,
        buffers: &mut MakerBuffers,
        letter_rows: &LetterRows,
        padding: &Padding,
        parameters: &mut RowParameters,
    ) -> Result<bool> {
        let MakerBuffers { input, directory, hits, facts, base_notes, scratch, .. } = buffers;
        let rows = parameters.rows as usize;
        let pitch = parameters.pitch as usize;
        let starts = rows * pitch;
        let input_layout = InputLayout::new(starts);
        let facts_layout = Facts { rows };
        input.reserve(input_layout.words())?;
        directory.reserve(1 + self.gpu.tiles(starts))?;
        hits.reserve(starts)?;
        parameters.bases = input.address();
        parameters.unknown = input_layout.unknown_address(input);
        parameters.packed_words = input_layout.base_words as u32;
        if padding.needs_notes() {
            base_notes.reserve(starts.div_ceil(8))?;
            parameters.base_notes = base_notes.address();
        }
        match letter_rows {
            LetterRows::Host(sequences) => {
                let base_counts = &mut facts.host()[facts_layout.base_counts()];
                let mut codes = read_rows(sequences, padding, pitch, base_counts)?;
                if padding.needs_notes() {
                    upload_bytes(base_notes, &codes)?;
                    codes.iter_mut().for_each(|note| *note = visible_code(*note));
                }
                input_layout.pack(&codes, input);
                input.upload(input_layout.words())?;
                facts.upload(facts_layout.words())?;
            }
            LetterRows::Device(letters) => {
                if padding.needs_notes() {
                    // `pack_rows` adds the rest of each note.
                    let mut notes = vec![0; starts];
                    for (hidden, row) in
                        padding.hidden.iter().flatten().zip(notes.chunks_mut(pitch))
                    {
                        note_hidden(hidden, row);
                    }
                    upload_bytes(base_notes, &notes)?;
                }
                parameters.letters = letters.address;
                parameters.letter_pitch = letters.pitch as u64;
                facts.upload(facts_layout.words())?;
                let positions = 32 * input_layout.base_words;
                self.launch(
                    &self.stream,
                    &self.pack,
                    parameters,
                    positions.div_ceil(BLOCK_THREADS),
                )?;
            }
        }
        // The loop comes round again only if the hits did not fit their buffer.
        loop {
            // The scratch space has four arrays of eight bytes a start, and then four bytes a hit.
            let array_bytes = size_of::<u64>() * starts;
            scratch.reserve(4 * array_bytes + size_of::<u32>() * hits.capacity())?;
            // Only the heads must begin as zeros, and they use four bytes a start.
            scratch.zero(size_of::<u32>() * starts)?;
            let array = |number: usize| scratch.address() + (number * array_bytes) as u64;
            parameters.heads = array(0);
            parameters.owners = array(1);
            parameters.marks = array(2);
            parameters.tokens = array(3);
            parameters.next = array(4);
            // The heads leave the second half of their array to the tokens' notes.
            parameters.token_notes = if padding.needs_notes() {
                array(0) + (size_of::<u32>() * starts) as u64
            } else {
                0
            };
            parameters.hit_count = directory.address();
            parameters.hits = hits.address();
            parameters.hit_capacity = hits.capacity() as u64;
            let scan = &mut Scan {
                input,
                layout: input_layout,
                starts,
                best_only: parameters.overlap == 1,
                directory,
                hits: hits.address(),
                capacity: hits.capacity(),
            };
            // SAFETY: that is the room for hits, and all three buffers were made on this stream.
            unsafe { self.gpu.launch(&self.stream, scan) }?;
            self.launch(&self.stream, &self.link, parameters, starts.div_ceil(4 * BLOCK_THREADS))?;
            self.launch(&self.stream, &self.tokenize, parameters, rows)?;
            facts.download(0..facts_layout.token_counts().end)?;
            directory.download(0..1)?;
            driver::wait(&self.stream)?;
            check_letters(facts.host()[Facts::BAD_LETTER], pitch)?;
            let base_counts = &facts.host()[facts_layout.base_counts()];
            for (row, hidden) in padding.hidden.iter().flatten().enumerate() {
                check_hidden(hidden, row, base_counts[row] as usize)?;
            }
            let hit_count = directory.host()[0] as usize;
            if hit_count <= hits.capacity() {
                return Ok(true);
            }
            if hit_count > MAX_HITS {
                return Ok(false);
            }
            hits.reserve(hit_count)?;
        }
    }

    /// Makes the tokens through the pipeline, in which the GPU only scans, and uploads them.
    fn tokenize_on_host(
        &self,
        pipeline: &Pipeline,
        buffers: &mut MakerBuffers,
        letter_rows: &LetterRows,
        padding: &Padding,
        parameters: &mut RowParameters,
    ) -> Result<()> {
        let rows = match *letter_rows {
            LetterRows::Host(sequences) => TokenRows::tokenize(pipeline, sequences, padding)?,
            LetterRows::Device(DeviceLetters { address, rows, width, pitch }) => {
                let bytes = if rows * width == 0 { 0 } else { (rows - 1) * pitch + width };
                // SAFETY: whoever made the `DeviceLetters` promised these bytes.
                let letters: Vec<u8> = unsafe { driver::read(&self.stream, address, bytes) }?;
                let row = |row: usize| {
                    let padded = letters.get(row * pitch..row * pitch + width).unwrap_or_default();
                    let last_letter = padded.iter().rposition(|&letter| letter != 0);
                    &padded[..last_letter.map_or(0, |last| last + 1)]
                };
                TokenRows::tokenize(pipeline, &Vec::from_iter((0..rows).map(row)), padding)?
            }
        };
        let count = rows.iter().len();
        let pitch = Padding::default().shape(rows.iter().map(|(tokens, _)| tokens.len()))?.width;
        let layout = Facts { rows: count };
        let token_words = count * pitch;
        let note_words = if padding.needs_notes() { token_words.div_ceil(2) } else { 0 };
        buffers.staged.reserve(token_words + note_words)?;
        let (staged_tokens, staged_notes) = buffers.staged.host().split_at_mut(token_words);
        let staged_notes: &mut [TokenNote] = bytemuck::cast_slice_mut(staged_notes);
        let counts = &mut buffers.facts.host()[layout.token_counts()];
        for (row, (tokens, notes)) in rows.iter().enumerate() {
            staged_tokens[row * pitch..][..tokens.len()].copy_from_slice(tokens);
            if !notes.is_empty() {
                staged_notes[row * pitch..][..notes.len()].copy_from_slice(notes);
            }
            counts[row] = tokens.len() as u64;
        }
        buffers.staged.upload((token_words + note_words).max(1))?;
        buffers.facts.upload(layout.words())?;
        parameters.tokens = buffers.staged.address();
        if padding.needs_notes() {
            parameters.token_notes = parameters.tokens + (size_of::<u64>() * token_words) as u64;
        }
        parameters.pitch = pitch as u32;
        driver::wait(&self.stream)
    }

    /// Every kernel loops over its work, so fewer `blocks` than it could use are enough.
    fn launch(
        &self,
        stream: &CudaStream,
        function: &CudaFunction,
        parameters: &RowParameters,
        blocks: usize,
    ) -> Result<()> {
        let blocks = blocks.clamp(1, 8 * self.gpu.device.multiprocessors);
        let grid = Grid { blocks, block_threads: BLOCK_THREADS, shared_bytes: 0 };
        // SAFETY: each kernel takes one `RowParameters`, whose buffers the callers above have sized for
        // its rows and pitch. They are freed in the order of our stream, which waits for any other.
        unsafe { driver::launch(stream, function, grid, *parameters) }
    }
}

/// The bases of each row, `pitch` apart and with unknown ones between. They are notes if the padding
/// needs those, and else codes.
fn read_rows(
    sequences: &[&[u8]],
    padding: &Padding,
    pitch: usize,
    base_counts: &mut [u64],
) -> Result<Vec<u8>> {
    let notes = padding.needs_notes().then(|| BaseNotes::read(sequences, padding)).transpose()?;
    let mut source = InMemory::new(sequences);
    let mut bases = Vec::with_capacity(sequences.len() * pitch);
    for (row, count) in base_counts.iter_mut().enumerate() {
        if let Some(notes) = &notes {
            bases.extend_from_slice(notes.row(row));
        } else {
            source.advance()?;
            source.read(u64::MAX, &mut |codes| bases.extend_from_slice(codes))?;
        }
        *count = (bases.len() - row * pitch) as u64;
        bases.resize((row + 1) * pitch, UNKNOWN);
    }
    Ok(bases)
}

/// The buffer must have room for the bytes.
fn upload_bytes(buffer: &mut TransferBuffer, bytes: &[u8]) -> Result<()> {
    bytemuck::cast_slice_mut(buffer.host())[..bytes.len()].copy_from_slice(bytes);
    buffer.upload(bytes.len().div_ceil(8))
}

/// Fails if `pack_rows` met a byte that is no base. Its `report` has the position of the first such
/// byte, and below that the byte itself.
fn check_letters(report: u64, pitch: usize) -> Result<()> {
    if report == Facts::UNSET {
        return Ok(());
    }
    let position = (report >> 8) as usize;
    let byte = report as u8;
    let mut column = position % pitch;
    // Zeros may pad a row, so a zero is found to be wrong only at the letter that follows it.
    if byte == 0 {
        column -= 1;
    }
    Err(bad_letter(position / pitch, column, byte))
}

impl Drop for TensorMaker {
    fn drop(&mut self) {
        // The last kernel may still be queued, and it needs the module. If the wait fails, so has the
        // device, and then it runs nothing more.
        let _ = driver::wait(&self.stream);
    }
}
