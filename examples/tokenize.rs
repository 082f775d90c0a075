//! The main job from Rust: `cargo run --release --example tokenize GENOME STORE`

use motiftok::{Runtime, Settings, Store, Tokenizer};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, genome, store] = &arguments[..] else { return Err("give GENOME and STORE".into()) };

    let tokenizer = Tokenizer::new(&Settings::default(), &Runtime::default())?;
    let outcome = tokenizer.tokenize_file(genome).write(store)?;
    println!("{} tokens, and the first are:", outcome.rows);
    for token in Store::open(store)?.window(0, 0..5)?.tokens() {
        println!("{}\t{}\t{}", token.start, token.end, token.text);
    }
    Ok(())
}
