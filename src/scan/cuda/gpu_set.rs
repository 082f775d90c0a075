//! Choosing the GPUs that share a job. One that cannot help is left out, and the others work.
//!
//! All GPUs of a set have the same seed table and batch size, and both are chosen for the GPU with
//! the most free memory. So a nearly full GPU cannot slow the others down.

use std::cmp::Reverse;
use std::sync::Arc;

use rayon::prelude::*;

use super::driver::CudaDevice;
use super::launch::Gpu;
use super::seeds::Seeds;
use super::tables::LibraryTables;
use super::{BATCHES_IN_FLIGHT, Kernel, LARGEST_BATCH, Options, probe};
use crate::error::{Error, Result};
use crate::motif::Library;
use crate::scan::{IdMaker, IdTables};

const SMALLEST_BATCH: usize = 1 << 12;
/// Device memory for each start of a batch: its hit and its id, with room for the buffers to double.
const BYTES_PER_START: usize = 24;

/// GPUs that hold the library, and that have passed the probe.
pub struct GpuSet {
    /// At least one, in the order of their ordinals.
    pub gpus: Vec<Arc<Gpu>>,
    pub kernel: Kernel,
    pub batch_starts: usize,
    /// A sentence for each GPU that was left out.
    pub warnings: Vec<String>,
}

/// A GPU that could be opened, and has not been tried yet.
struct OpenedGpu {
    ordinal: usize,
    device: CudaDevice,
}

/// Why each GPU was left out, by its ordinal.
type Refusals = Vec<(usize, Error)>;

impl GpuSet {
    /// The first of the `groups` in which a GPU works. No later group is taken, and so none is opened.
    /// Each has ordinals, with the outcomes of opening them. It is an error only if no GPU works.
    pub fn new(
        groups: impl IntoIterator<Item = Vec<(usize, Result<CudaDevice>)>>,
        library: &Arc<Library>,
        options: &Options,
    ) -> Result<Self> {
        let mut refusals = Refusals::new();
        for opened in groups {
            if let Some(gpu_set) = Self::of_group(opened, library, options, &mut refusals) {
                return Ok(gpu_set);
            }
        }
        Err(match refusals.len() {
            1 => refusals.remove(0).1,
            _ => Error::Device(format!("no GPU works. {}", sentences(&mut refusals).join(" "))),
        })
    }

    fn of_group(
        opened: Vec<(usize, Result<CudaDevice>)>,
        library: &Arc<Library>,
        options: &Options,
        refusals: &mut Refusals,
    ) -> Option<Self> {
        let mut candidates = Vec::new();
        for (ordinal, outcome) in opened {
            match outcome {
                Ok(device) => candidates.push(OpenedGpu { ordinal, device }),
                Err(why) => refusals.push((ordinal, why)),
            }
        }
        candidates.sort_by_key(|candidate| Reverse(candidate.device.free_memory));

        // If every roomy GPU fails, those with less memory get their turn.
        while let Some(roomiest) = candidates.first() {
            let footprint = match Footprint::new(&roomiest.device, library, options) {
                Ok(footprint) => footprint,
                Err(why) => {
                    refusals.push((candidates.remove(0).ordinal, why));
                    continue;
                }
            };
            let roomy = candidates
                .extract_if(.., |candidate| candidate.device.free_memory >= footprint.bytes)
                .collect();
            let gpus = footprint.load(roomy, library, options, refusals);
            if let Some(first) = gpus.first() {
                refusals.extend(candidates.iter().map(|cramped| footprint.refuse(cramped)));
                return Some(Self {
                    kernel: if footprint.seeds.is_some() { Kernel::Seed } else { Kernel::Dense },
                    batch_starts: first.waves.batch_within(footprint.most_starts),
                    warnings: sentences(refusals),
                    gpus,
                });
            }
        }
        None
    }
}

/// What the engine keeps in the memory of each GPU.
struct Footprint<'a> {
    tables: LibraryTables<'a>,
    seeds: Option<Seeds>,
    ids: Option<IdTables>,
    /// The largest batch that every worker has room for.
    most_starts: usize,
    /// The free memory that a GPU must have. It is capped so that the GPU which this footprint was
    /// sized for always qualifies.
    bytes: usize,
}

impl<'a> Footprint<'a> {
    /// Gives at most a quarter of the device's free memory to seeds, and half to batches.
    fn new(device: &CudaDevice, library: &'a Library, options: &Options) -> Result<Self> {
        let free = device.free_memory;
        let tables = LibraryTables::new(library);
        let seeds = match options.kernel {
            Some(Kernel::Dense) => None,
            kernel => Seeds::choose(
                library,
                options.tuning.seed_length,
                device.cache_bytes,
                free / 4,
                kernel.is_some(),
            )?,
        };
        // Any GPU may turn out to be the only one that works, and then it serves every thread.
        let batches = BATCHES_IN_FLIGHT * options.threads.max(1);
        let affordable = free / 2 / batches / BYTES_PER_START;
        let most_starts = affordable.clamp(SMALLEST_BATCH, LARGEST_BATCH);
        let table_bytes = tables.bytes() + seeds.as_ref().map_or(0, Seeds::bytes);
        let bytes = free.min(table_bytes + batches * most_starts * BYTES_PER_START);
        let ids = options.ids.map(IdMaker::tables);
        Ok(Self { tables, seeds, ids, most_starts, bytes })
    }

    /// Loads and probes the candidates, and returns those that work, in the order of their ordinals.
    fn load(
        &self,
        mut candidates: Vec<OpenedGpu>,
        library: &Arc<Library>,
        options: &Options,
        refusals: &mut Refusals,
    ) -> Vec<Arc<Gpu>> {
        let Self { tables, seeds, ids, .. } = self;
        let load_one = |device| {
            let gpu = Gpu::load(device, tables, seeds.as_ref(), ids.as_ref(), options.tuning)?;
            let gpu = Arc::new(gpu);
            probe::check(&gpu, library, options.ids).map(|()| gpu)
        };
        candidates.sort_by_key(|candidate| candidate.ordinal);
        let outcomes: Vec<_> = candidates
            .into_par_iter()
            .map(|OpenedGpu { ordinal, device }| (ordinal, load_one(device)))
            .collect();
        let mut gpus = Vec::new();
        for (ordinal, outcome) in outcomes {
            match outcome {
                Ok(gpu) => gpus.push(gpu),
                Err(why) => refusals.push((ordinal, why)),
            }
        }
        gpus
    }

    fn refuse(&self, cramped: &OpenedGpu) -> (usize, Error) {
        const MIB: usize = 1 << 20;
        let free = cramped.device.free_memory / MIB;
        let needed = self.bytes.div_ceil(MIB);
        let why = format!("it has {free} MiB of memory free, and {needed} MiB are needed");
        (cramped.ordinal, Error::Device(why))
    }
}

fn sentences(refusals: &mut Refusals) -> Vec<String> {
    refusals.sort_by_key(|&(ordinal, _)| ordinal);
    refusals.iter().map(|(ordinal, why)| format!("cuda:{ordinal} is left out: {why}.")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scan::cuda::driver::device_count;
    use crate::scan::cuda::tests::with_driver;
    use crate::testing::{consensus, library};

    const ROOMY: usize = 1 << 30;
    const CRAMPED: usize = 1 << 20;

    /// The first GPU stands in for each of a set, and claims to have this much memory free.
    fn with_free(free_memory: usize) -> Result<CudaDevice> {
        device_count()?;
        let mut device = CudaDevice::open(0)?;
        device.free_memory = free_memory;
        Ok(device)
    }

    /// A roomy GPU that opens, and then cannot load the kernel.
    fn unloadable() -> Result<CudaDevice> {
        let mut device = with_free(ROOMY)?;
        device.shared_per_block = 0;
        Ok(device)
    }

    fn busy() -> Result<CudaDevice> {
        Err(Error::Device("it is busy".into()))
    }

    fn gpu_set<const N: usize>(opened: [Result<CudaDevice>; N]) -> Result<GpuSet> {
        let library = library(&[consensus("M", "GATTACAG")], 1e-4);
        let options = Options { tuning: "block=64".parse().unwrap(), ..Options::default() };
        GpuSet::new([opened.into_iter().enumerate().collect()], &library, &options)
    }

    #[test]
    fn gpus_that_cannot_help_are_left_out_and_shrink_nothing() {
        with_driver(|| {
            let alone = gpu_set([with_free(ROOMY)]).unwrap();
            assert!(alone.warnings.is_empty());

            let opened =
                [with_free(CRAMPED), with_free(ROOMY), busy(), unloadable(), with_free(ROOMY / 4)];
            let mixed = gpu_set(opened).unwrap();
            assert_eq!(mixed.gpus.len(), 2);
            assert_eq!(mixed.batch_starts, alone.batch_starts);
            let [cramped, busy, unloadable] = &mixed.warnings[..] else {
                panic!("{:?}", mixed.warnings)
            };
            assert!(cramped.starts_with("cuda:0 is left out: it has 1 MiB of memory free"));
            assert_eq!(busy, "cuda:2 is left out: it is busy.");
            assert!(unloadable.starts_with("cuda:3 is left out: this tuning needs"));
        });
    }

    #[test]
    fn a_cramped_gpu_works_with_small_batches_if_no_other_does() {
        with_driver(|| {
            let gpu_set = gpu_set([unloadable(), with_free(CRAMPED)]).unwrap();
            assert_eq!(gpu_set.gpus[0].device.free_memory, CRAMPED);
            assert_eq!(gpu_set.warnings.len(), 1);
            assert!(gpu_set.batch_starts * BYTES_PER_START * BATCHES_IN_FLIGHT < CRAMPED);
        });
    }

    #[test]
    fn with_no_gpu_that_works_the_error_gives_every_cause() {
        assert_eq!(gpu_set([busy()]).err().unwrap().to_string(), "it is busy");
        assert_eq!(
            gpu_set([busy(), busy()]).err().unwrap().to_string(),
            "no GPU works. cuda:0 is left out: it is busy. cuda:1 is left out: it is busy."
        );
    }
}
