//! The thread that makes tuned code in the background.

use std::{
    process,
    sync::{
        Arc, OnceLock, Weak,
        mpsc::{Sender, channel},
    },
};

use parking_lot::Mutex;
use weft_abi::Variant;
use weft_device::Result;

use crate::code::{Code, Source};

pub struct Job {
    pub source: Arc<Source>,
    pub variant: Variant,
    pub threads: u32,
    /// Gone if the code is no longer wanted.
    pub place: Weak<OnceLock<Arc<Code>>>,
}

/// Whether the process is exiting. It is locked while CUDA's assembler works, which an exit would pull down.
static EXITING: Mutex<bool> = Mutex::new(false);
static OWNER: OnceLock<u32> = OnceLock::new();

extern "C" fn before_exit() {
    // In a forked child the lock may be held by a thread that is not there.
    if OWNER.get() == Some(&process::id()) {
        *EXITING.lock() = true;
    }
}

/// If there can be no thread, the quick code goes on running.
pub fn request(job: Job) {
    static JOBS: OnceLock<Sender<Job>> = OnceLock::new();
    let jobs = JOBS.get_or_init(|| {
        let (jobs, received) = channel::<Job>();
        OWNER.get_or_init(process::id);
        // CUDA has assembled code by now, so its own handlers run later.
        weft_os::process::at_exit(before_exit);
        let serve =
            move || received.iter().filter_map(|job| job.run().err()).for_each(|error| tracing::warn!("{error}"));
        if let Err(error) = weft_os::thread::spawn("weft-cuda-tuner", 16 << 20, serve) {
            tracing::warn!("no thread could be started to tune kernels: {error}");
        }
        jobs
    });
    let _ = jobs.send(job);
}

impl Job {
    pub fn run(self) -> Result<()> {
        if self.place.strong_count() == 0 {
            return Ok(());
        }
        let ptx = self.source.generate(&self.variant)?;
        let exiting = EXITING.lock();
        if let Some(place) = self.place.upgrade().filter(|_| !*exiting) {
            let _ = place.set(Arc::new(Code::new(&self.source, &ptx, &self.variant, self.threads)?));
        }
        Ok(())
    }
}
