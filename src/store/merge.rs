//! Joining the stores that `--shard` made.

use std::path::{Path, PathBuf};

use super::manifest::Manifest;
use super::{STORE_FOLDER, Store, StoreOptions, StoreWriter};
use crate::disk::{Folder, protect_inputs};
use crate::error::{Error, Result};
use crate::message::{Message, Named, Switch, message};

/// Writes the store that one run without `--shard` would have written. The shards may be given in
/// any order.
pub fn merge(paths: &[PathBuf], output: &Path, replace: bool) -> Result<Manifest> {
    let refuse =
        |path: &Path, why: Message| Err(Error::Input(message!("{}: {}", &path.display(), why)));
    protect_inputs(output, paths)?;
    let mut shards = Vec::new();
    for path in paths {
        let store = Store::open(path)?;
        let Some(shard_of) = store.manifest.shard_of.clone() else {
            return refuse(path, message!("this store was not made with {}", Named("shard")));
        };
        shards.push((shard_of, store));
    }
    shards.sort_by_key(|(shard_of, _)| shard_of.share.index);
    let (job, first) = shards.first().expect("the command takes at least one store");
    let count = job.share.count;
    let details = first.manifest.has_details();
    for ((shard_of, store), index) in shards.iter().zip(0..) {
        let differences = [
            (
                store.manifest.tokenizer_hash != first.manifest.tokenizer_hash
                    || store.vocabulary != first.vocabulary
                    || store.manifest.mode != first.manifest.mode,
                Message::from("tokenizer"),
            ),
            (shard_of.input != job.input, "input".into()),
            (shard_of.share.count != count, "number of shards".into()),
            (store.manifest.has_details() != details, Switch("details").into()),
        ];
        if let Some((_, what)) = differences.into_iter().find(|(differs, _)| *differs) {
            return refuse(
                &store.path,
                message!("its {} differs from that of {}", what, &first.path.display()),
            );
        }
        if shard_of.share.index < index {
            return refuse(
                &store.path,
                message!("shard {}/{} is given twice", &shard_of.share.index, &count),
            );
        }
    }
    let given = |index: &u32| {
        shards.get(*index as usize).is_some_and(|(shard_of, _)| shard_of.share.index == *index)
    };
    if let Some(missing) = (0..count).find(|index| !given(index)) {
        return Err(Error::input(format!("shard {missing}/{count} is missing")));
    }
    let options = StoreOptions { details, shifts: first.shifts.clone(), ..StoreOptions::default() };
    let checkpoint = options.empty_checkpoint(
        first.manifest.tokenizer_hash.clone(),
        first.manifest.mode,
        &first.vocabulary,
    );
    let mut writer = StoreWriter::open(
        Folder::claim(output, STORE_FOLDER, replace)?,
        checkpoint,
        &first.vocabulary,
        &options,
    )?;
    for (_, store) in &shards {
        store.check_sums()?;
        writer.take_shifts_from(store.shifts.clone());
        store.feed(&mut writer)?;
    }
    writer.finish()
}
