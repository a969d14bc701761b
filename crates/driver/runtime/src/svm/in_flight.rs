//! The unfinished commands that use allocations, for a free that must wait for them.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use weft_os::sync::Mutex;

use super::SvmAllocation;
use crate::Event;

/// Which allocations a command may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum SvmUse {
    #[default]
    None,
    /// Those that it retains.
    Named,
    Any,
}

/// Events are weak, since each keeps its context alive.
#[derive(Default)]
pub struct InFlight {
    named: Mutex<VecDeque<Weak<Event>>>,
    any: Mutex<VecDeque<Weak<Event>>>,
}

/// A command's stream or scheduler holds its event until it has ended.
fn unfinished(events: &Mutex<VecDeque<Weak<Event>>>) -> Vec<Arc<Event>> {
    let held: Vec<_> = events.lock().iter().filter_map(Weak::upgrade).collect();
    held.into_iter().filter(|event| !event.has_ended()).collect()
}

impl InFlight {
    #[inline]
    pub fn add(&self, event: &Arc<Event>, used: SvmUse) {
        let mut events = match used {
            SvmUse::None => return,
            SvmUse::Named => self.named.lock(),
            SvmUse::Any => self.any.lock(),
        };
        // No event is upgraded here, as its last reference must not be dropped under the lock.
        let is_gone = |event: &Weak<Event>| event.strong_count() == 0;
        while events.pop_front_if(|event| is_gone(event)).is_some() {}
        if events.len() == events.capacity() {
            events.retain(|event| !is_gone(event));
            let length = events.len();
            events.reserve(length);
        }
        events.push_back(Arc::downgrade(event));
    }

    /// A user that fails has ended all the same.
    pub fn wait_for_users(&self, allocation: &Arc<SvmAllocation>) {
        let mut users = unfinished(&self.any);
        if Arc::strong_count(allocation) > 1 {
            users.extend(unfinished(&self.named).into_iter().filter(|event| event.retains(allocation)));
        }
        _ = Event::wait_for_all(&users);
    }
}
