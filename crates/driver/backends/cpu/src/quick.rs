//! A kernel's quick code. Its first launch waits for it, unless it was made ahead: while one launch waits for the
//! compiler, an idle core serves the kernels whose arguments the application has begun to set. A process that starts on
//! tuned code loads it only if some launch needs it.

use std::{
    collections::VecDeque,
    sync::{Arc, Once, OnceLock, Weak},
};

use weft_abi::Variant;
use weft_device::Result;
use weft_os::fork::PerProcess;
use weft_os::sync::{Mutex, MutexGuard};
use weft_program::ArgumentKind;
use weft_tiering::{Cache, Source};

use crate::{
    THREAD_STACK,
    code::{Code, Traits, history},
};

/// The most variants that a kernel keeps, and the most kernels that are expected at once.
const KEPT: usize = 64;

/// The kernels that will probably be launched, from the earliest on.
fn expected() -> MutexGuard<'static, VecDeque<Weak<Quick>>> {
    static EXPECTED: PerProcess<Mutex<VecDeque<Weak<Quick>>>> = PerProcess::new();
    EXPECTED.get_or_init(Mutex::default).lock()
}

pub struct Quick {
    pub source: Arc<Source>,
    variants: Cache<Code, KEPT>,
    expected: Once,
}

/// One variant of quick code, which need not have been loaded.
pub struct LazyCode {
    kernel: Arc<Quick>,
    variant: Variant,
    pub traits: Traits,
    code: OnceLock<Arc<Code>>,
}

impl LazyCode {
    pub fn new(kernel: &Arc<Quick>, variant: Variant) -> Result<Self> {
        let history = history(&kernel.source);
        let mut code = OnceLock::new();
        // The checker reads the code's sites.
        let traits = match history.quick_traits(&variant).filter(|_| variant.checks.is_empty()) {
            Some(traits) => traits,
            None => {
                let loaded = kernel.get(&variant)?;
                let traits = loaded.traits;
                history.note_quick_traits(&variant, &traits);
                code = loaded.into();
                traits
            }
        };
        Ok(Self { kernel: kernel.clone(), variant, traits, code })
    }

    #[inline]
    pub fn loaded(&self) -> Option<&Code> {
        self.code.get().map(Arc::as_ref)
    }

    #[inline]
    pub fn load(&self) -> Result<&Code> {
        match self.loaded() {
            Some(code) => Ok(code),
            None => self.kernel.get(&self.variant).map(|code| &**self.code.get_or_init(|| code)),
        }
    }
}

/// What a launch with small buffers, no images and no samplers asks for, before its group is known.
pub fn plain_variant() -> Variant {
    Variant { width: weft_settings::get().cpu_width, ..Variant::default() }
}

impl Quick {
    pub fn new(source: Arc<Source>) -> Arc<Self> {
        Arc::new(Self { source, variants: Cache::default(), expected: Once::new() })
    }

    fn get(&self, variant: &Variant) -> Result<Arc<Code>> {
        let make = || {
            if let Some(code) = Code::recall(&self.source, variant) {
                return Ok(code);
            }
            let _waiting = work_ahead();
            Code::generate(&self.source, variant)
        };
        self.variants.find_or_make(|code| code.variant == *variant, make)
    }

    /// Code depends on the formats of images and on samplers, which only a launch settles.
    pub fn expect(self: &Arc<Self>) {
        self.expected.call_once(|| {
            let mut kinds = self.source.description.arguments.iter().map(|argument| argument.kind);
            if !kinds.any(|kind| matches!(kind, ArgumentKind::Image(..) | ArgumentKind::Sampler)) {
                let mut expected = expected();
                if expected.len() == KEPT {
                    expected.pop_front();
                }
                expected.push_back(Arc::downgrade(self));
            }
        });
    }

    fn make_ahead(&self) {
        let variant = Variant { group: self.source.description.required_group_size, ..plain_variant() };
        self.variants.prefill(|| Code::generate(&self.source, &variant));
    }
}

fn next_expected() -> Option<Arc<Quick>> {
    std::iter::from_fn(|| expected().pop_front())
        .filter_map(|kernel| kernel.upgrade())
        .find(|kernel| kernel.variants.is_untouched())
}

/// Makes the code of expected kernels on another thread, which begins none after the result is dropped.
fn work_ahead() -> Option<Arc<()>> {
    let first = next_expected()?;
    let waiting = Arc::new(());
    let watch = Arc::downgrade(&waiting);
    let later = std::iter::from_fn(move || watch.upgrade().and_then(|_| next_expected()));
    let work = move || std::iter::once(first).chain(later).for_each(|kernel| kernel.make_ahead());
    weft_os::thread::spawn_on_permitted_cores("weft-ahead", THREAD_STACK, work).ok().map(|()| waiting)
}
