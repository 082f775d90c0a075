//! The kernels' tensors against the host's.
#![allow(unsafe_code)]

use std::sync::Arc;

use super::*;
use crate::random::SplitMix64;
use crate::run::Pipeline;
use crate::scan::cuda::driver::Buffer;
use crate::scan::cuda::tests::with_driver;
use crate::scan::cuda::{Cuda, Gpus, Options};
use crate::scan::{Cpu, Isa};
use crate::testing::{consensus, letters, model, random_codes, random_model};
use crate::token::{Masking, Mode, Model, Predict};

struct HostAndGpu {
    cpu: Pipeline,
    gpu: Pipeline,
    maker: TensorMaker,
}

impl HostAndGpu {
    fn new(model: Arc<Model>) -> Self {
        let options = Options {
            tuning: "block=64,tile=128,seed=6".parse().unwrap(),
            gpus: Gpus::One(0),
            ..Options::default()
        };
        let gpu = Pipeline::new(
            model.clone(),
            Box::new(Cuda::new(model.library.clone(), &options).unwrap()),
            1,
            None,
        );
        let cpu = Box::new(Cpu::new(model.library.clone(), Isa::best()).unwrap());
        let maker = TensorMaker::new(&gpu, gpu.engine.gpus()[0].clone()).unwrap();
        Self { cpu: Pipeline::new(model, cpu, 1, None), gpu, maker }
    }

    /// The tensors from the host, from the kernels, and from the kernels with the letters on the device.
    fn run(&self, sequences: &[Vec<u8>], padding: &Padding) -> [Result<Padded, String>; 3] {
        let sequences: Vec<&[u8]> = sequences.iter().map(Vec::as_slice).collect();
        let width = sequences.iter().map(|letters| letters.len()).max().unwrap_or(0);
        let row = |letters: &&[u8]| [letters, &vec![0; width - letters.len()][..], b"!!!"].concat();
        let stream = self.gpu.engine.gpus()[0].device.context.new_stream().unwrap();
        let buffer =
            Buffer::holding(&stream, &Vec::from_iter(sequences.iter().flat_map(row))).unwrap();
        stream.synchronize().unwrap();
        // SAFETY: the buffer holds these rows, and outlives their use.
        let letters =
            unsafe { DeviceLetters::new(buffer.address(), sequences.len(), width, width + 3) };
        let in_kernels = |rows| self.maker.run(&self.gpu, &rows, padding)?.to_host();
        let host =
            TokenRows::tokenize(&self.cpu, &sequences, padding).and_then(|rows| rows.pad(padding));
        [host, in_kernels(LetterRows::Host(&sequences)), in_kernels(LetterRows::Device(letters))]
            .map(|made| made.map_err(|error| error.to_string()))
    }
}

#[test]
fn cuda_tensors_equal_the_hosts_on_random_cases() {
    with_driver(|| {
        for seed in 0..24 {
            let random = &mut SplitMix64::new(seed);
            let model = random_model(random);
            let lengths: Vec<usize> = (0..random.below(6))
                .map(|_| [0, 9, 300, 700][random.below(4)] * random.below(9) / 8)
                .collect();
            let sequences: Vec<_> = lengths
                .iter()
                .map(|&length| {
                    let mut row = letters(&random_codes(random, &model.library, length));
                    row[..random.below(length + 1)].make_ascii_lowercase();
                    row
                })
                .collect();
            let masking = Masking {
                tile: random.below(30).saturating_sub(10) as u32,
                keep: 0.1,
                randomize: 0.3,
                seed,
                ..Masking::of_tokens()
            };
            let indices = sequences.iter().map(|_| random.next()).collect();
            let limited = seed % 3 == 0;
            let padding = Padding {
                max_length: limited.then(|| 2 + random.below(400)),
                truncate: limited,
                full: limited && seed % 2 == 0,
                specials: random.below(3) > 0,
                masking: (seed % 4 > 0)
                    .then(|| (masking.rule(3, model.vocabulary.tokens.len()).unwrap(), indices)),
                ..Padding::default()
            };
            let mut with_notes = Padding {
                multiple: (!limited).then(|| 1 + random.below(16)),
                details: random.below(4) > 0,
                base_ids: random.below(2) > 0,
                repeat_weight: Some(0.25).filter(|_| random.below(2) > 0),
                ..padding.clone()
            };
            if seed % 4 != 1 {
                let of_bases =
                    Masking { predict: Predict::Bases, keep: 0.0, randomize: 0.0, ..masking };
                if let Some((rule, _)) = &mut with_notes.masking {
                    *rule = of_bases.rule(3, model.vocabulary.tokens.len()).unwrap();
                }
                let pick = |&length: &usize| (0..length).map(|_| random.below(30) == 0).collect();
                with_notes.hidden = (seed % 2 == 0).then(|| lengths.iter().map(pick).collect());
            }
            if let (Some((rule, _)), Some(_)) = (&mut with_notes.masking, with_notes.repeat_weight)
            {
                *rule = rule.dropping_labels([0.25, 1.0, 3.0][random.below(3)]);
            }
            let engines = HostAndGpu::new(model);
            for padding in [padding, with_notes] {
                let [host, from_host, from_device] = engines.run(&sequences, &padding);
                assert!(host.is_ok() && host == from_host && host == from_device, "seed {seed}");
            }
        }
    });
}

#[test]
fn cuda_judges_every_byte_as_the_host_does() {
    with_driver(|| {
        let engines = HostAndGpu::new(model(&[consensus("M", "GATTACAG")], 1e-4, Mode::Overlap, 2));
        for byte in (0..=255).filter(|byte| !b" \t\r\n".contains(byte)) {
            let [host, _, device] =
                engines.run(&[b"AC".into(), vec![b'G', byte, b'T']], &Padding::default());
            assert_eq!(host, device, "{byte}");
        }
    });
}

#[test]
fn cuda_resolves_a_repeat_whose_hits_overfill_the_buffer() {
    with_driver(|| {
        let twins: Vec<_> = (0..20).map(|i| consensus(&format!("M{i:02}"), "AAAAAAAA")).collect();
        let engines = HostAndGpu::new(model(&twins, 1e-4, Mode::NonOverlap, 3));
        let [host, from_host, from_device] =
            engines.run(&[vec![b'A'; 403], vec![b'a'; 70]], &Padding::default());
        assert!(host == from_host && host == from_device && host.unwrap().shape.width == 51);
    });
}
