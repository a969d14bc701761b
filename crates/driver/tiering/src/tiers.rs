//! The tuned versions of one kind of launch, and how a launch comes to run one.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use weft_abi::{Effort, Variant};
use weft_device::Result;
use weft_journal::Record;
use weft_os::float::in_default_environment;
use weft_os::sync::Mutex;
use weft_program::Kernel;

use crate::{
    profile::{Constant, MAX_VERSIONS, Profile},
    tuner::{self, Tunable},
};

/// A back end's part: it makes a variant of one kernel ready to run.
pub trait Compile: Send + Sync + 'static {
    type Code: Send + Sync;

    fn compile(&self, variant: &Variant) -> Result<Self::Code>;

    /// Whether code that was made can be used. If not, the launches stay with their quick code.
    fn accepts(&self, _code: &Self::Code) -> bool {
        true
    }

    /// The variant, if an earlier process left it and no compiler is needed.
    fn recall(&self, _variant: &Variant) -> Option<Self::Code> {
        None
    }
}

/// Tuned code, and the integer arguments that it takes for granted.
struct Version<Code> {
    constants: Vec<Constant>,
    code: Code,
}

/// The back end gives these only launches that meet the variant. Their arguments are checked here.
pub struct Tiers<C: Compile> {
    compiler: C,
    /// What every version starts from.
    variant: Variant,
    /// The tier that a setting or a build option holds the kernel to.
    pinned: Option<Effort>,
    /// Filled from the start, and so from the most specialised to the least. None is ever removed.
    versions: [OnceLock<Version<C::Code>>; MAX_VERSIONS],
    profile: Mutex<Profile>,
    /// Held while a launch waits for a version.
    tuning: Mutex<()>,
    launches: AtomicU64,
    /// The kernel's name, if its launches go in the journal.
    journal_name: Option<String>,
}

impl<C: Compile> Tiers<C> {
    /// `quick_size` is the bytes of quick code, where tuning takes processor time from the launches, and otherwise 0.
    pub fn new(
        compiler: C,
        kernel: &Kernel,
        variant: Variant,
        quick_size: usize,
        setting: Option<Effort>,
    ) -> Arc<Self> {
        Arc::new(Self {
            compiler,
            variant: Variant { effort: Effort::Tuned, ..variant },
            pinned: if kernel.options.opt_disable { Some(Effort::Quick) } else { setting },
            versions: Default::default(),
            profile: Mutex::new(Profile::new(kernel, quick_size)),
            tuning: Mutex::default(),
            launches: AtomicU64::new(0),
            journal_name: weft_journal::is_on().then(|| kernel.name.clone()),
        })
    }

    /// Takes up the version that an earlier process made for the same arguments.
    pub fn recall(&self, arguments: &[u8]) {
        if self.pinned.is_some() {
            return;
        }
        let constants = self.profile.lock().constants(arguments);
        if let Some(code) = self.compiler.recall(&self.variant_with(&constants)) {
            let mut profile = self.profile.lock();
            profile.observe(arguments, 0);
            profile.begin_version(arguments);
            drop(profile);
            self.install(Version { constants, code });
        }
    }

    /// To be called as a launch is prepared. A kernel that is held to tuned code gets it now.
    #[inline]
    pub fn prepare(&self, arguments: &[u8]) -> Result<()> {
        if self.pinned == Some(Effort::Tuned) { self.tune_now(arguments) } else { Ok(()) }
    }

    /// To be called as a launch starts. Gives its tuned code, or else asks for some if the kernel is hot.
    #[inline]
    pub fn start_launch(self: &Arc<Self>, arguments: &[u8]) -> Option<&C::Code> {
        // Streams that race here lose a count, which does no harm.
        let launch = self.launches.load(Relaxed);
        self.launches.store(launch + 1, Relaxed);
        let tuned = self.tuned(arguments);
        if let Some(kernel) = &self.journal_name {
            let effort = if tuned.is_some() { Effort::Tuned } else { Effort::Quick };
            weft_journal::write(&Record::Started { kernel, effort });
        }
        if tuned.is_none() {
            let mut profile = self.profile.lock();
            profile.observe(arguments, launch);
            let is_hot = profile.is_hot();
            drop(profile);
            if is_hot {
                self.tune_later(arguments);
            }
        }
        tuned
    }

    /// Notes the time, measured or estimated, of a launch that had no tuned code.
    pub fn charge(&self, time: Duration) {
        self.profile.lock().add_time(time);
    }

    /// The tuned code for these arguments, if it is ready.
    #[inline]
    pub fn tuned(&self, arguments: &[u8]) -> Option<&C::Code> {
        let mut versions = self.versions.iter().map_while(OnceLock::get);
        let version = versions.find(|version| version.constants.iter().all(|constant| constant.holds(arguments)))?;
        Some(&version.code)
    }

    /// Asks for tuned code for a launch that has run for this long and goes on. Says whether it has earned any.
    pub fn tune_midway(self: &Arc<Self>, arguments: &[u8], spent: Duration) -> bool {
        let mut profile = self.profile.lock();
        if spent < profile.owed() {
            return false;
        }
        profile.add_time(spent);
        drop(profile);
        self.tune_later(arguments);
        true
    }

    /// Asks for tuned code in the background, unless some is on its way.
    fn tune_later(self: &Arc<Self>, arguments: &[u8]) {
        if self.pinned.is_some() {
            return;
        }
        let mut profile = self.profile.lock();
        // A version may have come since the caller looked.
        if self.tuned(arguments).is_some() {
            return;
        }
        let Some(constants) = profile.begin_version(arguments) else { return };
        drop(profile);
        tuner::submit(Arc::<Self>::downgrade(self), constants);
    }

    fn tune_now(&self, arguments: &[u8]) -> Result<()> {
        let _tuning = self.tuning.lock();
        if self.tuned(arguments).is_some() {
            return Ok(());
        }
        let mut profile = self.profile.lock();
        profile.observe(arguments, self.launches.load(Relaxed));
        let constants = profile.begin_version(arguments);
        drop(profile);
        constants.map_or(Ok(()), |constants| self.make_version(constants))
    }

    fn variant_with(&self, constants: &[Constant]) -> Variant {
        let mut variant = self.variant.clone();
        variant.constants.extend(constants.iter().map(|constant| (constant.index, constant.value)));
        variant.constants.sort_unstable();
        variant
    }

    fn install(&self, version: Version<C::Code>) {
        if self.compiler.accepts(&version.code)
            && let Some(slot) = self.versions.iter().find(|slot| slot.get().is_none())
        {
            _ = slot.set(version);
            self.profile.lock().end_version();
        }
    }
}

impl<C: Compile> Tunable for Tiers<C> {
    fn quick_time(&self) -> Duration {
        self.profile.lock().time()
    }

    /// After a failure the version stays pending in the profile, so that no other is tried.
    fn make_version(&self, constants: Vec<Constant>) -> Result<()> {
        let code = in_default_environment(|| self.compiler.compile(&self.variant_with(&constants)))?;
        self.install(Version { constants, code });
        Ok(())
    }
}
