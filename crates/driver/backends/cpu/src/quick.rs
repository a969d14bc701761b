//! A kernel's quick code. Its first launch waits for it, unless it was made ahead: while one launch waits for the
//! compiler, an idle core serves the kernels whose arguments the application has begun to set.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Once, Weak},
};

use parking_lot::Mutex;
use weft_abi::Variant;
use weft_device::Result;
use weft_program::ArgumentKind;

use crate::{
    THREAD_STACK,
    code::{Code, Source},
};

/// The most variants that a kernel keeps, and the most kernels that are expected at once.
const KEPT: usize = 64;

/// The kernels that will probably be launched, from the earliest on.
static EXPECTED: Mutex<VecDeque<Weak<Quick>>> = Mutex::new(VecDeque::new());

pub struct Quick {
    pub source: Arc<Source>,
    /// Locked while the compiler works, so that each variant is made once.
    variants: Mutex<HashMap<Variant, Arc<Code>>>,
    expected: Once,
}

/// What a launch with small buffers, no images and no samplers asks for, before its group is known.
pub fn plain_variant() -> Variant {
    Variant { width: weft_settings::get().cpu_width, ..Variant::default() }
}

impl Quick {
    pub fn new(source: Source) -> Arc<Self> {
        Arc::new(Self { source: Arc::new(source), variants: Mutex::default(), expected: Once::new() })
    }

    pub fn get(&self, variant: Variant) -> Result<Arc<Code>> {
        let mut variants = self.variants.lock();
        if let Some(code) = variants.get(&variant) {
            return Ok(code.clone());
        }
        if variants.len() >= KEPT {
            variants.clear();
        }
        let code = match self.source.recall(&variant) {
            Some(code) => code,
            None => {
                let _waiting = work_ahead();
                self.source.generate(&variant)?
            }
        };
        Ok(variants.entry(variant).or_insert(Arc::new(code)).clone())
    }

    /// Code depends on the formats of images and on samplers, which only a launch settles.
    pub fn expect(self: &Arc<Self>) {
        self.expected.call_once(|| {
            let mut kinds = self.source.description.arguments.iter().map(|argument| argument.kind);
            if !kinds.any(|kind| matches!(kind, ArgumentKind::Image(..) | ArgumentKind::Sampler)) {
                let mut expected = EXPECTED.lock();
                if expected.len() == KEPT {
                    expected.pop_front();
                }
                expected.push_back(Arc::downgrade(self));
            }
        });
    }

    fn is_untouched(&self) -> bool {
        self.variants.try_lock().is_some_and(|variants| variants.is_empty())
    }

    /// A failure is left for the launch to meet and report.
    fn make_ahead(&self) {
        let Some(mut variants) = self.variants.try_lock().filter(|variants| variants.is_empty()) else { return };
        let variant = Variant { group: self.source.description.required_group_size, ..plain_variant() };
        if let Ok(code) = self.source.generate(&variant) {
            variants.insert(variant, Arc::new(code));
        }
    }
}

fn next_expected() -> Option<Arc<Quick>> {
    std::iter::from_fn(|| EXPECTED.lock().pop_front())
        .filter_map(|kernel| kernel.upgrade())
        .find(|it| it.is_untouched())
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
