//! Gets the reply to a request, from the cache or from a compiler process.

mod executable;
mod pool;
mod process;

use std::time::Instant;

use postcard::ser_flavors::Size;

pub use self::executable::{COMPILER, DRIVER};
use self::{executable::Executable, process::Process};
use crate::{
    Failure,
    cache::{self, Cache, Key},
    protocol::{FRAME_LIMIT, Reply, Request},
};

fn encode(request: &Request<'_>) -> Result<Vec<u8>, Failure> {
    // A request may be as large as the memory that is left, so the vector must not grow by doubling.
    let size = postcard::serialize_with_flavor(request, Size::default()).map_err(Failure::new)?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size).map_err(|_| Failure::new("the application has no memory left for the program"))?;
    postcard::to_io(request, bytes).map_err(Failure::new)
}

/// `stand_in` is the request, or one that stands for it with a hash in place of its bulk.
fn key(compiler: &Executable, stand_in: &Request<'_>) -> Result<Key, Failure> {
    Ok(cache::key(&compiler.identity, stand_in, &encode(stand_in)?))
}

pub fn key_of(stand_in: &Request<'_>) -> Option<Key> {
    key(&Executable::find().ok()?, stand_in).ok()
}

pub fn recall(stand_in: &Request<'_>) -> Option<Reply> {
    Cache::shared()?.reply(&key_of(stand_in)?)
}

/// Gives a new compiler a request that has no reply. It takes no lock, so an exiting process may call it.
pub fn tell(request: &Request<'_>) {
    let told = Executable::find().and_then(|compiler| Process::start(&compiler)?.tell(&encode(request)?));
    match told {
        Ok(()) => tracing::debug!("{request} is left to a compiler"),
        Err(failure) => tracing::debug!("{request} is lost: {failure}"),
    }
}

pub fn ask(request: &Request<'_>, stand_in: &Request<'_>) -> Result<Reply, Failure> {
    let start = Instant::now();
    let compiler = Executable::find()?;
    let key = key(&compiler, stand_in)?;
    if let Some(reply) = Cache::shared().and_then(|cache| cache.reply(&key)) {
        tracing::debug!("{request} was found in the cache in {:.2?}", start.elapsed());
        return Ok(reply);
    }
    let bytes = encode(request)?;
    if bytes.len() > FRAME_LIMIT {
        return Err(Failure::new(format!("the program has {} bytes, and the limit is {FRAME_LIMIT}", bytes.len())));
    }
    let bytes = pool::exchange(&compiler, &bytes)?;
    let reply: Reply = postcard::from_bytes(&bytes)
        .map_err(|error| Failure::new(format!("the reply of {} cannot be read ({error})", compiler.path.display())))?;
    if let Some(cache) = Cache::shared().filter(|_| reply.is_cacheable()) {
        cache.store(&key, &bytes);
    }
    tracing::debug!("{request} was compiled in {:.2?}", start.elapsed());
    Ok(reply)
}

pub fn warm_up() {
    let Ok(compiler) = Executable::find() else { return };
    let application = std::env::current_exe().unwrap_or_default();
    let key = blake3::keyed_hash(&compiler.identity, application.as_os_str().as_encoded_bytes());
    let cache = Cache::shared();
    if cache.is_none_or(|cache| cache.load(&key).is_none()) {
        pool::start_first(&compiler);
        cache.inspect(|cache| cache.store(&key, &[]));
    }
}
