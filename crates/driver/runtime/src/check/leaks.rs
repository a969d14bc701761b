//! Objects that the application never releases, and those that it has just released.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Weak},
};

use weft_os::{fork::PerProcess, sync::Mutex};
use weft_reports::{Kind, Report};

use super::{outlet, stack::Stack};
use crate::Object;

/// So many released objects keep their addresses, though nothing that they owned. The use of such a handle then fails
/// with a sentence, where it could crash the loader or reach a newer object.
const QUARANTINE_LENGTH: usize = 1 << 14;
const ALLOCATION: &str = "SVM allocation";

#[derive(Default)]
struct Registry {
    /// By address. A forked child answers only for its own.
    live: HashMap<u64, Origin>,
    made: u64,
    quarantine: VecDeque<Weak<dyn Send + Sync>>,
}

struct Origin {
    number: u64,
    noun: &'static str,
    stack: Stack,
}

fn registry() -> &'static Mutex<Registry> {
    static REGISTRY: PerProcess<Mutex<Registry>> = PerProcess::new();
    REGISTRY.get_or_init(Mutex::default)
}

fn add(address: u64, noun: &'static str) {
    outlet::open();
    let stack = Stack::here();
    let mut registry = registry().lock();
    registry.made += 1;
    let number = registry.made;
    registry.live.insert(address, Origin { number, noun, stack });
}

#[cold]
pub fn note_first_reference<T: Object>(object: &Arc<T>) {
    add(Arc::as_ptr(object) as u64, T::NAME);
}

#[cold]
pub fn note_last_release<T: Object>(object: &Arc<T>) {
    let mut registry = registry().lock();
    registry.live.remove(&(Arc::as_ptr(object) as u64));
    if registry.quarantine.len() == QUARANTINE_LENGTH {
        registry.quarantine.pop_front();
    }
    registry.quarantine.push_back(Arc::<T>::downgrade(object));
}

#[cold]
pub fn note_allocation(address: u64) {
    add(address, ALLOCATION);
}

#[cold]
pub fn note_free(address: u64) {
    registry().lock().live.remove(&address);
}

/// Reports each place that made objects which are still there, the earliest first.
pub(super) fn report_all() {
    let mut live: Vec<_> = std::mem::take(&mut registry().lock().live).into_values().collect();
    live.sort_unstable_by_key(|origin| origin.number);
    let mut counts = HashMap::<_, u64>::new();
    live.iter().for_each(|origin| *counts.entry((origin.noun, &origin.stack)).or_default() += 1);
    for Origin { noun, stack, .. } in &live {
        let Some(count) = counts.remove(&(noun, stack)) else { continue };
        outlet::record(stack, noun, count, || {
            let article = if *noun == ALLOCATION || noun.starts_with('e') { "an" } else { "a" };
            let message = format!("{article} {noun} is never released");
            Report::new(Kind::Leak, message, vec![stack.side("the program got it here")])
        });
    }
}
