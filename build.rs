//! Refuses to embed PTX that was compiled from other kernel sources than those beside it.

use std::{fs, io};

fn main() -> io::Result<()> {
    let mut paths: Vec<_> =
        fs::read_dir("kernels")?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    paths.retain(|path| {
        path.extension().is_some_and(|extension| extension == "cu" || extension == "cuh")
    });
    paths.sort();
    let mut sources = crc32fast::Hasher::new();
    for path in paths {
        println!("cargo::rerun-if-changed={}", path.display());
        sources.update(&fs::read(path)?);
    }
    println!("cargo::rerun-if-changed=kernels/motiftok.ptx");
    let stamp = format!("// Sources: {:08x}\n", sources.finalize());
    if !fs::read_to_string("kernels/motiftok.ptx")?.starts_with(&stamp) {
        println!(
            "cargo::error=the kernels have changed since kernels/motiftok.ptx was made; run scripts/ptx"
        );
    }
    Ok(())
}
