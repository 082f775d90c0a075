//! `cargo bench`: the pipeline's stages, one at a time, on the bundled hg38 slice.

use criterion::{Criterion, Throughput};
use motiftok::Stages;

fn main() {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    for (name, step) in &mut Stages::all() {
        let mut group = criterion.benchmark_group("stage");
        if name != "set-up" {
            group.throughput(Throughput::Elements(Stages::bases()));
        }
        group.bench_function(&**name, |bencher| bencher.iter(&mut *step));
    }
    criterion.final_summary();
}
