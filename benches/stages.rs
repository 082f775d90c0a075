//! `cargo bench`: the pipeline's stages, one at a time, on the bundled hg38 slice.

use criterion::{Criterion, Throughput};

fn main() -> motiftok::Result<()> {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    motiftok::each_stage(|name, bases, step| {
        let mut group = criterion.benchmark_group("stage");
        if bases > 0 {
            group.throughput(Throughput::Elements(bases as u64));
        }
        group.bench_function(name, |bencher| bencher.iter(|| step().expect("a CPU cannot fail")));
    })?;
    criterion.final_summary();
    Ok(())
}
