//! Tuning that outlives a process: what is noted of a kernel, and the code that a compiler finishes after an exit.

use std::time::Duration;

use weft_abi::Variant;

use crate::{
    AnyTarget, Emit, Program, Target,
    cache::{Cache, Key},
    client,
    protocol::{Deferred, Generate, Request},
    steps::generation,
};

/// The most bytes of portable IR that an exit takes the time to hand over.
const LEFTOVER_LIMIT: usize = 8 << 20;

/// One kernel of a program, on one target.
#[derive(Clone)]
pub struct TargetKernel {
    program: Program,
    kernel: String,
    target: AnyTarget,
}

impl TargetKernel {
    pub fn new(program: &Program, kernel: &str, target: &impl Target) -> Self {
        Self { program: program.clone(), kernel: kernel.into(), target: AnyTarget::new(target) }
    }

    pub fn keep_history(&self, contents: &[u8]) {
        if let Some((cache, key)) = Cache::shared().zip(self.side_key("history")) {
            cache.store(&key, contents);
        }
    }

    pub fn history(&self) -> Option<Vec<u8>> {
        Cache::shared()?.load(&self.side_key("history")?)
    }

    /// The time that a compiler had spent on this kernel when it gave up, after its application's end.
    pub fn overrun(&self) -> Option<Duration> {
        postcard::from_bytes(&Cache::shared()?.load(&self.side_key("overrun")?)?).ok()
    }

    pub(crate) fn request(&self, variant: &Variant) -> Generate<'_> {
        generation(self.program.bitcode(), &self.kernel, &self.target, variant, Emit::Code)
    }

    /// The request, with a hash in place of the program.
    pub(crate) fn stand_in(&self, variant: &Variant) -> Request<'_> {
        Request::Generate(Generate { bitcode: self.program.digest(), ..self.request(variant) })
    }

    /// `None` without a cache.
    pub(crate) fn deferred(&self, variant: &Variant) -> Option<Deferred<'_>> {
        let cache = Cache::shared()?;
        Some(Deferred {
            generate: self.request(variant),
            cache_folder: cache.folder.as_os_str().as_encoded_bytes(),
            cache_limit: cache.limit,
            key: client::key_of(&self.stand_in(variant))?.into(),
            overrun_key: self.side_key("overrun")?.into(),
        })
    }

    /// It changes with all that the kernel's code depends on.
    fn side_key(&self, purpose: &str) -> Option<Key> {
        let key = client::key_of(&self.stand_in(&Variant::default()))?;
        Some(blake3::keyed_hash(key.as_bytes(), purpose.as_bytes()))
    }
}

/// For a process that is exiting: has a new compiler make these variants in order, for as long as it may stay.
pub fn finish_after_exit<'a>(wanted: impl Iterator<Item = (&'a TargetKernel, Variant)>) {
    let mut size = 0;
    let fitting = wanted.take_while(|(kernel, _)| {
        size += kernel.program.bitcode().len();
        size <= LEFTOVER_LIMIT
    });
    let requests: Vec<_> = fitting.filter_map(|(kernel, variant)| kernel.deferred(&variant)).collect();
    if !requests.is_empty() {
        client::tell(&Request::Finish(requests));
    }
}

/// The compiler's side.
impl Deferred<'_> {
    fn cache(&self) -> Cache {
        Cache::new(weft_os::path::from_bytes(self.cache_folder), self.cache_limit)
    }

    /// It is not once another process has made it, or the cache has been deleted.
    pub fn is_wanted(&self) -> bool {
        let cache = self.cache();
        cache.folder.is_dir() && cache.load(&self.key.into()).is_none()
    }

    /// Keeps the encoded reply.
    pub fn keep(&self, reply: &[u8]) {
        if self.is_wanted() {
            self.cache().store(&self.key.into(), reply);
        }
    }

    /// What notes the time after which it was given up.
    pub fn on_overrun(&self) -> impl FnOnce(Duration) + Send + 'static {
        let cache = self.cache();
        let key = self.overrun_key.into();
        move |spent| {
            if let Some(bytes) = postcard::to_stdvec(&spent).ok().filter(|_| cache.folder.is_dir()) {
                cache.store(&key, &bytes);
            }
        }
    }
}
