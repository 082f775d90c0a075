//! A batch through the kernels of kernels/rows.cuh. The host waits once, to learn the tensors' width.
#![allow(unsafe_code)]

use std::sync::{Arc, Mutex};

use bytemuck::{Pod, Zeroable};
use cudarc::driver::sys::{CUstream, CUstreamCaptureStatus};
use cudarc::driver::{CudaFunction, CudaStream, DeviceRepr, LaunchConfig, PushKernelArg};

use super::pool::{DeviceTensors, Field, Pool, Shape};
use super::{Padding, TokenRows};
use crate::dna::{self, UNKNOWN};
use crate::error::{Error, Result};
use crate::genome::{InMemory, Sequences, bad_letter};
use crate::run::Pipeline;
use crate::scan::Hit;
use crate::scan::cuda::driver::{self, Buffer, Mirror};
use crate::scan::cuda::launch::{Gpu, base_words};
use crate::scan::cuda::probe::probe;
use crate::threads::lock;
use crate::token::vocabulary::FIRST_BASE;
use crate::token::{Masking, Mode, Pieces, Rule};

/// In non-overlap mode a tandem repeat takes a round for each token, so longer rows go to the CPU stage.
const LONGEST_TILED: usize = 1 << 14;
const MAX_HITS: usize = 1 << 24;
const BLOCK: usize = 256;

/// Rows of letters in a GPU's memory, which zeros may pad.
pub struct DeviceLetters {
    address: u64,
    rows: usize,
    width: usize,
    pitch: usize,
}

impl DeviceLetters {
    /// # Safety
    /// Until the batch is made, the batcher's GPU must hold `width` bytes every `pitch` from `address`
    /// on, `rows` times. They must be ready for the batcher's stream.
    pub unsafe fn new(address: u64, rows: usize, width: usize, pitch: usize) -> Self {
        Self { address, rows, width, pitch }
    }
}

/// Where the tensors of a batch go, and the stream in whose order they are written.
pub struct Destination {
    /// By `Field`.
    addresses: [u64; 4],
    stream: usize,
}

impl Destination {
    /// # Safety
    /// `stream` must be the handle of a live stream in the primary context of the batcher's GPU. Each
    /// field that the batch's [`Shape`] has must have room there at its address, which the next
    /// work on that stream may write.
    pub unsafe fn new(addresses: [u64; 4], stream: usize) -> Self {
        Self { addresses, stream }
    }
}

pub enum LetterRows<'a> {
    Host(&'a [&'a [u8]]),
    Device(DeviceLetters),
}

/// `Rows` in kernels/rows.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RowParameters {
    bases: u64,
    unknown: u64,
    letters: u64,
    letter_pitch: u64,
    facts: u64,
    hit_count: u64,
    hits: u64,
    hit_capacity: u64,
    heads: u64,
    next: u64,
    owners: u64,
    marks: u64,
    tokens: u64,
    motifs: u64,
    trie: u64,
    /// By `Field`.
    tensors: [u64; 4],
    rule: Rule,
    rows: u32,
    pitch: u32,
    packed_words: u32,
    k: u32,
    overlap: u32,
    width: u32,
    specials: u32,
    unused: u32,
}

// SAFETY: `RowParameters` is plain data with C's layout.
unsafe impl DeviceRepr for RowParameters {}

/// `Node` in kernels/rows.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct DeviceNode {
    children: [u32; 4],
    id: u32,
}

fn trie(pieces: &[String]) -> Vec<DeviceNode> {
    let mut nodes = vec![DeviceNode::zeroed()];
    for (piece, id) in
        ["A", "C", "G", "T"].into_iter().chain(pieces.iter().map(String::as_str)).zip(FIRST_BASE..)
    {
        let mut node = 0;
        for code in piece.bytes().map(|letter| usize::from(dna::code(letter))) {
            if nodes[node].children[code] == 0 {
                nodes[node].children[code] = nodes.len() as u32;
                nodes.push(DeviceNode::zeroed());
            }
            node = nodes[node].children[code] as usize;
        }
        nodes[node].id = id;
    }
    nodes
}

struct MakerBuffers {
    input: Mirror,
    directory: Mirror,
    hits: Mirror,
    facts: Mirror,
    /// Tokens that the CPU stage made.
    staged: Mirror,
    scratch: Buffer,
}

/// One GPU's stream and buffers. Calls from several threads take turns.
pub struct TensorMaker {
    buffers: Mutex<MakerBuffers>,
    /// All that no batch changes.
    fixed: RowParameters,
    _tables: [Buffer; 2],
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
        let lengths = model.library.motifs().iter().map(|motif| motif.len() as u32);
        let motifs: Vec<u32> =
            model.motif_ids.iter().zip(lengths).map(|(id, length)| id << 8 | length).collect();
        let (k, nodes) = match &model.pieces {
            Pieces::Kmer(k) => (*k as u32, Vec::new()),
            Pieces::Bpe(bpe) => (0, trie(&bpe.pieces)),
        };
        let tables = [Buffer::holding(&stream, &motifs)?, Buffer::holding(&stream, &nodes)?];
        let overlap = (model.choices.mode == Mode::Overlap).into();
        let mirror = || Mirror::new(&stream, 1024);
        let batcher = Self {
            buffers: Mutex::new(MakerBuffers {
                input: mirror()?,
                directory: mirror()?,
                hits: mirror()?,
                facts: mirror()?,
                staged: mirror()?,
                scratch: Buffer::new(&stream, 0)?,
            }),
            fixed: RowParameters {
                motifs: tables[0].address(),
                trie: tables[1].address(),
                k,
                overlap,
                ..RowParameters::zeroed()
            },
            _tables: tables,
            pack: gpu.module.load_function("pack_rows")?,
            link: gpu.module.load_function("link_hits")?,
            tokenize: gpu.module.load_function("tokenize_rows")?,
            pad: gpu.module.load_function("pad_rows")?,
            pool: Pool::new(stream.clone()).into(),
            stream,
            gpu,
        };
        batcher.check(pipeline).map(|()| batcher)
    }

    fn check(&self, pipeline: &Pipeline) -> Result<()> {
        let letters = dna::letters(&probe(&pipeline.model.library)[..1200]);
        let rule = Masking { keep: 0.2, randomize: 0.2, ..Masking::default() }
            .rule(1, pipeline.model.vocabulary.tokens.len())?;
        let padding = Padding {
            specials: true,
            masking: Some((rule, vec![7, 1 << 40])),
            ..Padding::default()
        };
        let on_device = Buffer::holding(&self.stream, &letters)?;
        let windows = LetterRows::Device(DeviceLetters {
            address: on_device.address(),
            rows: 2,
            width: 600,
            pitch: 600,
        });
        let made = self.run(pipeline, &windows, &padding)?.to_host()?;
        match made
            == TokenRows::tokenize(pipeline, &Vec::from_iter(letters.chunks(600)))?.pad(&padding)?
        {
            true => Ok(()),
            false => Err(Error::Device(format!(
                "the {} is refused: on a test batch, its tokens differ from the host's",
                self.gpu.device.name
            ))),
        }
    }

    /// The handle of the stream that reads [`DeviceLetters`].
    pub fn stream(&self) -> usize {
        self.stream.cu_stream() as usize
    }

    pub fn ordinal(&self) -> usize {
        self.stream.context().ordinal()
    }

    /// Makes a batch in memory of our own. When this returns, the windows have been read, and the
    /// tensors are on their way.
    pub fn run(
        &self,
        pipeline: &Pipeline,
        windows: &LetterRows,
        padding: &Padding,
    ) -> Result<DeviceTensors> {
        let mut made = None;
        self.write(pipeline, windows, padding, |shape| -> Result<Destination> {
            let batch = made.insert(DeviceTensors::new(&self.pool, shape)?);
            let addresses = Field::ALL.map(|field| batch.address(field));
            Ok(Destination { addresses, stream: self.stream() })
        })?;
        let batch = made.expect("a batch that is written has been given its place");
        batch.ready.record(&self.stream)?;
        Ok(batch)
    }

    /// Makes a batch in the memory that `place` gives, once the shape is known. When this returns,
    /// the windows have been read, and the kernel that writes the tensors is queued.
    pub fn write<E: From<Error>>(
        &self,
        pipeline: &Pipeline,
        windows: &LetterRows,
        padding: &Padding,
        place: impl FnOnce(Shape) -> Result<Destination, E>,
    ) -> Result<(), E> {
        let buffers = &mut *lock(&self.buffers);
        let job = self.tokenize(pipeline, buffers, windows, padding)?;
        let shape = Shape {
            rows: job.rows as usize,
            width: job.width as usize,
            masked: padding.masking.is_some(),
        };
        Ok(self.pad(job, place(shape)?)?)
    }

    /// Leaves the rows' tokens on the device, with no work pending. Returns what padding them needs.
    fn tokenize(
        &self,
        pipeline: &Pipeline,
        buffers: &mut MakerBuffers,
        windows: &LetterRows,
        padding: &Padding,
    ) -> Result<RowParameters> {
        let (rows, longest) = match windows {
            LetterRows::Host(sequences) => {
                (sequences.len(), sequences.iter().map(|letters| letters.len()).max().unwrap_or(0))
            }
            LetterRows::Device(letters) => (letters.rows, letters.width),
        };
        let in_kernels = (1..=Hit::MAX_STARTS).contains(&rows.saturating_mul(longest + 1))
            && (self.fixed.overlap == 1 || (self.fixed.k > 0 && longest <= LONGEST_TILED));
        buffers.facts.reserve(1 + 3 * rows)?;
        let facts = &mut buffers.facts.host()?[..1 + 3 * rows];
        facts.fill(u64::MAX);
        let indices = padding.masking.iter().flat_map(|(_, indices)| indices);
        facts[1 + 2 * rows..].iter_mut().zip(indices).for_each(|(fact, &index)| *fact = index);

        let mut job = RowParameters {
            rows: rows as u32,
            pitch: longest as u32 + 1,
            facts: buffers.facts.address(),
            ..self.fixed
        };
        if !in_kernels || !self.tokenize_in_kernels(buffers, windows, &mut job)? {
            self.tokenize_on_host(pipeline, buffers, windows, &mut job)?;
        }
        let width = padding
            .width(buffers.facts.host()?[1 + rows..][..rows].iter().map(|&count| count as usize))?;
        job.rule = padding.masking.as_ref().map_or(Rule::zeroed(), |(rule, _)| *rule);
        job.width = width as u32;
        job.specials = padding.specials.into();
        Ok(job)
    }

    /// The tokens are finished, so the destination's stream has nothing of ours to wait for.
    fn pad(&self, job: RowParameters, destination: Destination) -> Result<()> {
        let context = self.stream.context();
        // SAFETY: whoever made the destination promised a live stream of this context.
        let stream = unsafe { context.wrap_borrowed_stream(destination.stream as CUstream) };
        // A graph would run this kernel again, on the tokens of some later batch.
        if stream.capture_status()? != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE {
            return Err(Error::Device(
                "a batch cannot be made inside a CUDA graph; make it outside, and copy it to the graph's inputs".into(),
            ));
        }
        let job = RowParameters { tensors: destination.addresses, ..job };
        let cells = job.rows as usize * job.width as usize;
        self.launch(&stream, &self.pad, &job, cells.div_ceil(BLOCK))?;
        // The next batch must not overwrite the tokens before this kernel has read them.
        Ok(self.stream.join(&stream)?)
    }

    /// Leaves the rows' tokens on the device, and their numbers in the facts. Returns false if there
    /// are too many hits for that.
    fn tokenize_in_kernels(
        &self,
        buffers: &mut MakerBuffers,
        windows: &LetterRows,
        job: &mut RowParameters,
    ) -> Result<bool> {
        let MakerBuffers { input, directory, hits, facts, scratch, .. } = buffers;
        let (rows, pitch) = (job.rows as usize, job.pitch as usize);
        let (starts, words) = (rows * pitch, base_words(rows * pitch));
        input.reserve(words + words / 2)?;
        directory.reserve(1 + self.gpu.tiles(starts))?;
        hits.reserve(starts)?;
        (job.bases, job.unknown, job.packed_words) =
            (input.address(), input.address() + 8 * words as u64, words as u32);
        match windows {
            LetterRows::Host(sequences) => {
                let (mut source, mut codes) =
                    (InMemory::new(sequences), Vec::with_capacity(starts));
                for (row, length) in facts.host()?[1..=rows].iter_mut().enumerate() {
                    source.advance()?;
                    *length = source.read(u64::MAX, &mut |bases| codes.extend_from_slice(bases))?;
                    codes.resize((row + 1) * pitch, UNKNOWN);
                }
                let (bases, unknown) = input.host()?[..words + words / 2].split_at_mut(words);
                dna::pack(&codes, bases, bytemuck::cast_slice_mut(unknown));
                input.upload(words + words / 2)?;
                facts.upload(1 + 3 * rows)?;
            }
            LetterRows::Device(letters) => {
                (job.letters, job.letter_pitch) = (letters.address, letters.pitch as u64);
                facts.upload(1 + 3 * rows)?;
                self.launch(&self.stream, &self.pack, job, (32 * words).div_ceil(BLOCK))?;
            }
        }
        loop {
            // The heads, owners, marks and tokens have eight bytes a start each, and the links follow.
            scratch.reserve(32 * starts + 4 * hits.capacity())?;
            scratch.zero(4 * starts)?;
            [job.heads, job.owners, job.marks, job.tokens, job.next] =
                [0, 1, 2, 3, 4].map(|part| scratch.address() + (8 * part * starts) as u64);
            (job.hit_count, job.hits, job.hit_capacity) =
                (directory.address(), hits.address(), hits.capacity() as u64);
            self.gpu.launch(&self.stream, [input, directory, hits], starts, job.overlap == 1)?;
            self.launch(&self.stream, &self.link, job, starts.div_ceil(4 * BLOCK))?;
            self.launch(&self.stream, &self.tokenize, job, rows)?;
            facts.download(1 + 2 * rows)?;
            directory.download(1)?;
            driver::wait(&self.stream)?;
            let bad = facts.host()?[0];
            if bad != u64::MAX {
                let position = (bad >> 8) as usize;
                // A zero is wrong only once a letter follows it.
                return Err(bad_letter(
                    position / pitch,
                    position % pitch - usize::from(bad as u8 == 0),
                    bad as u8,
                ));
            }
            match directory.host()?[0] as usize {
                count if count <= hits.capacity() => return Ok(true),
                count if count > MAX_HITS => return Ok(false),
                count => hits.reserve(count)?,
            }
        }
    }

    /// The GPU still scans, but the CPU stage makes the tokens.
    fn tokenize_on_host(
        &self,
        pipeline: &Pipeline,
        buffers: &mut MakerBuffers,
        windows: &LetterRows,
        job: &mut RowParameters,
    ) -> Result<()> {
        let rows = match *windows {
            LetterRows::Host(sequences) => TokenRows::tokenize(pipeline, sequences)?,
            LetterRows::Device(DeviceLetters { address, rows, width, pitch }) => {
                let bytes = if rows * width == 0 { 0 } else { (rows - 1) * pitch + width };
                // SAFETY: whoever made the `DeviceLetters` promised these bytes.
                let letters: Vec<u8> = unsafe { driver::read(&self.stream, address, bytes) }?;
                let row = |row: usize| {
                    let padded = letters.get(row * pitch..row * pitch + width).unwrap_or_default();
                    &padded[..padded
                        .iter()
                        .rposition(|&letter| letter != 0)
                        .map_or(0, |last| last + 1)]
                };
                TokenRows::tokenize(pipeline, &Vec::from_iter((0..rows).map(row)))?
            }
        };
        let (count, pitch) =
            (rows.iter().len(), Padding::default().width(rows.iter().map(<[u64]>::len))?);
        buffers.staged.reserve(count * pitch)?;
        let (staged, counts) = (buffers.staged.host()?, &mut buffers.facts.host()?[1 + count..]);
        for (row, tokens) in rows.iter().enumerate() {
            staged[row * pitch..][..tokens.len()].copy_from_slice(tokens);
            counts[row] = tokens.len() as u64;
        }
        buffers.staged.upload((count * pitch).max(1))?;
        buffers.facts.upload(1 + 3 * count)?;
        (job.tokens, job.pitch) = (buffers.staged.address(), pitch as u32);
        driver::wait(&self.stream)
    }

    /// Every kernel loops over its work, so fewer `blocks` than it could use are enough.
    fn launch(
        &self,
        stream: &CudaStream,
        function: &CudaFunction,
        job: &RowParameters,
        blocks: usize,
    ) -> Result<()> {
        let blocks = blocks.clamp(1, 8 * self.gpu.device.multiprocessors) as u32;
        let config = LaunchConfig {
            grid_dim: (blocks, 1, 1),
            block_dim: (BLOCK as u32, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: each kernel takes one `RowParameters`, whose buffers the callers above have sized for its
        // rows and pitch. They are freed in the order of our stream, which waits for any other.
        unsafe { stream.launch_builder(function).arg(job).launch(config) }?;
        Ok(())
    }
}

impl Drop for TensorMaker {
    fn drop(&mut self) {
        // The last batch's kernel may still be queued, and needs the module. A failed device runs none.
        let _ = driver::wait(&self.stream);
    }
}
