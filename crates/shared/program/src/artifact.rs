//! Keeps what a back end has had from a GPU's driver in the disk cache, beside the compiler's replies.

use crate::cache::{Cache, Key};

fn key(identity: &[&[u8]]) -> Key {
    let mut hasher = blake3::Hasher::new_derive_key("Weft artifact");
    for part in identity {
        hasher.update(&part.len().to_le_bytes()).update(part);
    }
    hasher.finalize()
}

/// `identity` is all that the contents depend on.
pub fn keep_artifact(identity: &[&[u8]], contents: &[u8]) {
    if let Some(cache) = Cache::shared() {
        cache.store(&key(identity), contents);
    }
}

pub fn recall_artifact(identity: &[&[u8]]) -> Option<Vec<u8>> {
    Cache::shared()?.load(&key(identity))
}
