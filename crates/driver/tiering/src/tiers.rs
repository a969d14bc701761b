//! The tuned versions of one kind of launch, and how a launch comes to run one.

use std::{
    cmp::Reverse,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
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
    agenda::Demand,
    history::{History, Note},
    leftovers::{self, Leftover},
    profile::{Constant, MAX_VERSIONS, Profile, Stage},
    trial::Side,
    tuner::{self, Job, Tunable},
    version::Version,
};

/// Tuned code is expected to save one part in so many of quick code's time, and a rival of tuned code's.
const TUNING_SAVES: u32 = 3;
const RIVAL_SAVES: u32 = 10;

/// A back end's part: it makes a variant of one kernel ready to run.
pub trait Compile: Send + Sync + 'static {
    type Code: Send + Sync;

    fn compile(&self, variant: &Variant) -> Result<Self::Code>;

    /// The variant, if an earlier process left it and no compiler is needed.
    fn recall(&self, variant: &Variant) -> Option<Self::Code>;

    /// Whether code that was made can be used. If not, the launches stay with the code that they have.
    fn accepts(&self, _code: &Self::Code) -> bool {
        true
    }

    /// The other layouts that are worth timing against this code. A back end that has any runs trials.
    fn rivals(&self, _code: &Self::Code) -> u8 {
        0
    }
}

/// A version that an earlier process asked for.
struct Remembered {
    note: Note,
    is_sought: AtomicBool,
}

/// The back end gives these only launches that meet the variant. Their arguments are checked here.
pub struct Tiers<C: Compile> {
    compiler: C,
    history: Arc<History>,
    /// What every version starts from.
    variant: Variant,
    /// The tier that a setting or a build option holds the kernel to.
    pinned: Option<Effort>,
    /// From the most constants to the fewest.
    remembered: Vec<Remembered>,
    /// Filled from the start. None is ever removed.
    versions: [OnceLock<Version<C::Code>>; MAX_VERSIONS],
    /// A launch never waits for it, and goes uncounted instead. In a forked child a tuner may hold it for good.
    profile: Mutex<Profile>,
    /// Held while a launch waits for a version.
    tuning: Mutex<()>,
    launches: AtomicU64,
    name: String,
    is_journalled: bool,
}

fn all_hold(constants: &[Constant], arguments: &[u8]) -> bool {
    constants.iter().all(|constant| constant.holds(arguments))
}

impl<C: Compile> Tiers<C> {
    /// `quick_size` is the bytes of quick code, where tuning takes processor time from the launches.
    pub fn new(
        compiler: C,
        kernel: &Kernel,
        history: Arc<History>,
        variant: Variant,
        quick_size: Option<usize>,
        setting: Option<Effort>,
    ) -> Arc<Self> {
        let variant = Variant { effort: Effort::Tuned, ..variant };
        let pinned = if kernel.options.opt_disable { Some(Effort::Quick) } else { setting };
        let mut notes = if pinned.is_none() { history.versions_of(&variant) } else { Vec::new() };
        notes.sort_by_key(|note| Reverse(note.constants.len()));
        Arc::new(Self {
            compiler,
            history,
            variant,
            pinned,
            remembered: notes.into_iter().map(|note| Remembered { note, is_sought: false.into() }).collect(),
            versions: Default::default(),
            profile: Mutex::new(Profile::new(kernel, quick_size)),
            tuning: Mutex::default(),
            launches: AtomicU64::new(0),
            name: kernel.name.clone(),
            is_journalled: weft_journal::is_on(),
        })
    }

    /// To be called as a launch is prepared. It takes up the version that an earlier process made for these
    /// arguments, and a kernel that is held to tuned code gets it now.
    #[inline]
    pub fn prepare(&self, arguments: &[u8]) -> Result<()> {
        if self.pinned == Some(Effort::Tuned) {
            return self.tune_now(arguments);
        }
        let is_new = |old: &&Remembered| !old.is_sought.load(Relaxed) && all_hold(&old.note.constants, arguments);
        self.remembered.iter().filter(is_new).for_each(|old| self.recall(old, arguments));
        Ok(())
    }

    #[cold]
    fn recall(&self, Remembered { note, is_sought }: &Remembered, arguments: &[u8]) {
        let is_served = self.tuned(arguments).is_some_and(|has| has.note.constants.len() >= note.constants.len());
        if !is_served
            && let Some(mut profile) = self.profile.try_lock()
            && !is_sought.swap(true, Relaxed)
            && let Some(code) = in_default_environment(|| self.compiler.recall(&note.variant()))
            && self.compiler.accepts(&code)
            && profile.adopt_version(&note.constants)
        {
            tracing::debug!(effort = ?self.variant.effort, "'{}' starts on the code of an earlier run", self.name);
            self.install(note.clone(), code);
        }
    }

    /// To be called as a launch starts. Gives its tuned code, and asks for better if the kernel is hot.
    #[inline]
    pub fn start_launch(self: &Arc<Self>, arguments: &[u8]) -> Option<&Version<C::Code>> {
        // Streams that race here lose a count, which does no harm.
        let launch = self.launches.load(Relaxed);
        self.launches.store(launch + 1, Relaxed);
        let tuned = self.tuned(arguments);
        if self.is_journalled {
            let effort = if tuned.is_some() { Effort::Tuned } else { Effort::Quick };
            weft_journal::write(&Record::Started { kernel: &self.name, effort });
        }
        if self.pinned.is_none()
            && tuned.is_none_or(|version| version.note.is_provisional)
            && let Some(mut profile) = self.profile.try_lock()
        {
            profile.observe(arguments, launch, tuned.is_some());
            let is_due = profile.is_hot() && profile.request();
            drop(profile);
            if is_due {
                self.submit(Job::Version);
            }
        }
        tuned
    }

    /// The version with the most constants that serves these arguments, if one is ready.
    #[inline]
    pub fn tuned(&self, arguments: &[u8]) -> Option<&Version<C::Code>> {
        let serving = self.ready().filter(|version| all_hold(&version.note.constants, arguments));
        serving.max_by_key(|version| version.note.constants.len())
    }

    /// Notes the time, measured or estimated, that a launch has run this version or its quick code since it last told.
    /// One that `goes_on` need not be launched again to be hot.
    #[inline]
    pub fn charge(self: &Arc<Self>, version: Option<&Version<C::Code>>, time: Duration, goes_on: bool) {
        if self.pinned.is_none() && !version.is_some_and(Version::is_settled) {
            self.charge_unsettled(version, time, goes_on);
        }
    }

    fn charge_unsettled(self: &Arc<Self>, version: Option<&Version<C::Code>>, time: Duration, goes_on: bool) {
        let job = if let Some(version) = version.filter(|version| !version.note.is_provisional) {
            let slot = self.ready().position(|ready| std::ptr::eq(ready, version));
            slot.zip(version.charge(time)).map(|(slot, rival)| Job::Rival { slot, rival })
        } else {
            let Some(mut profile) = self.profile.try_lock() else { return };
            profile.add_time(time);
            (goes_on && profile.is_hot() && profile.request()).then_some(Job::Version)
        };
        job.into_iter().for_each(|job| self.submit(job));
    }

    /// Notes a piece of a launch that one side ran in the trial of that rival.
    pub fn record_trial(&self, version: &Version<C::Code>, rival: u8, side: Side, items: u64, time: Duration) {
        if let Some(note) = version.record(rival, side, items, time) {
            tracing::debug!("'{}' has tried its rival layout {rival}, and keeps {}", self.name, note.variant());
            self.history.save(note);
        }
    }

    #[inline]
    fn ready(&self) -> impl Iterator<Item = &Version<C::Code>> {
        self.versions.iter().map_while(OnceLock::get)
    }

    fn submit(self: &Arc<Self>, job: Job) {
        tuner::submit(Arc::<Self>::downgrade(self), job);
    }

    fn tune_now(&self, arguments: &[u8]) -> Result<()> {
        let _tuning = self.tuning.lock();
        if self.tuned(arguments).is_some() {
            return Ok(());
        }
        let mut profile = self.profile.lock();
        profile.observe(arguments, self.launches.load(Relaxed), false);
        let note = profile.request().then(|| self.begin_version(&mut profile));
        drop(profile);
        note.map_or(Ok(()), |note| self.make_version(note))
    }

    /// A run that no earlier one's version serves may well be followed by another such, with a new seed or size. So it
    /// first gets a provisional version, without the arguments in which they differ.
    fn begin_version(&self, profile: &mut Profile) -> Note {
        let steady = profile.begin_version();
        let earlier = || self.remembered.iter().flat_map(|old| &old.note.constants);
        let is_shared = |new: &Constant| earlier().all(|old| old.index != new.index || old.value == new.value);
        let shared: Vec<_> = steady.iter().copied().filter(is_shared).collect();
        let is_provisional = shared != steady
            && self.remembered.iter().all(|old| old.note.constants != steady)
            && self.ready().all(|version| version.note.is_provisional && version.note.constants != shared);
        let constants = if is_provisional { shared } else { steady };
        Note { plan: self.variant.clone(), constants, is_provisional, standing: None }
    }

    /// After a failure the version stays in the making, so that no other is tried.
    fn make_version(&self, note: Note) -> Result<()> {
        let code = in_default_environment(|| self.compiler.compile(&note.variant()))?;
        if self.compiler.accepts(&code) {
            self.install(note, code);
            self.profile.lock().end_version();
        }
        Ok(())
    }

    fn make_rival(&self, version: &Version<C::Code>, rival: u8) -> Result<()> {
        let variant = Variant { rival, ..version.note.variant() };
        let made = in_default_environment(|| self.compiler.compile(&variant));
        let made = made.map(|code| Some(code).filter(|code| self.compiler.accepts(code)));
        if !matches!(made, Ok(Some(_))) {
            self.history.save(version.forfeit());
        }
        made?.into_iter().for_each(|code| version.begin_trial(rival, code));
        Ok(())
    }

    /// The profile has counted it, so there is a slot.
    fn install(&self, note: Note, code: C::Code) {
        let rivals = if self.pinned.is_none() { self.compiler.rivals(&code) } else { 0 };
        let mut version = Version::new(note, code, rivals);
        for slot in &self.versions {
            match slot.set(version) {
                Ok(()) => return,
                Err(refused) => version = refused,
            }
        }
    }
}

impl<C: Compile> Tunable for Tiers<C> {
    fn demand(&self, job: Job) -> Option<Demand> {
        let overrun = self.history.overrun.unwrap_or_default();
        // The caller has the tuner's lock, for which launches do wait.
        let Some(mut profile) = self.profile.try_lock() else { return Some(Demand::default()) };
        let cost = profile.cost().max(overrun);
        match job {
            Job::Version if self.ready().any(|version| profile.is_served_by(&version.note)) => {
                profile.end_version();
                None
            }
            Job::Version => {
                let age = profile.age();
                // The run must have shown that it is longer than the one in which tuning was given up.
                let is_ripe = profile.has_earned_tuning() && age >= overrun;
                Some(Demand { saving: profile.time() / TUNING_SAVES, age, cost, is_ripe })
            }
            Job::Rival { slot, .. } => {
                let version = self.versions[slot].get()?;
                let demand = |time| Demand { saving: time / RIVAL_SAVES, age: version.age(), cost, is_ripe: true };
                Some(version.time().map(demand).unwrap_or_default())
            }
        }
    }

    fn perform(&self, job: Job) -> Result<()> {
        match job {
            Job::Version => {
                let note = self.begin_version(&mut self.profile.lock());
                // The compiler may finish it after this process has ended.
                self.history.save(note.clone());
                self.make_version(note)
            }
            Job::Rival { slot, rival } => self.ready().nth(slot).map_or(Ok(()), |it| self.make_rival(it, rival)),
        }
    }

    fn leave(&self) {
        let Some(mut profile) = self.profile.try_lock() else { return };
        if profile.stage() == Stage::Requested && profile.is_worth_leaving() {
            let note = self.begin_version(&mut profile);
            leftovers::add(Leftover { history: self.history.clone(), note, time: profile.time() });
        }
    }
}

impl<C: Compile> Drop for Tiers<C> {
    fn drop(&mut self) {
        self.leave();
    }
}
