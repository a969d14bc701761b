//! Keeps a device's addresses from meaning anything else in this process.
//!
//! A copy tells the host's memory from a device's by the pointer alone. A Vulkan GPU or a server chooses addresses
//! with no regard for this process, so the pages at those addresses are reserved for as long as the allocation lives.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use weft_os::memory::{ReservedPages, page_size};
use weft_os::{fork::PerProcess, sync::Mutex};

use crate::Device;

pub struct Reservation {
    /// Its first and its last page, which other allocations of the device may lie in too.
    _ends: [Arc<EndPage>; 2],
    _between: ReservedPages,
}

struct EndPage {
    start: u64,
    device: Arc<Device>,
    _page: ReservedPages,
}

fn end_pages() -> &'static Mutex<BTreeMap<u64, Weak<EndPage>>> {
    static PAGES: PerProcess<Mutex<BTreeMap<u64, Weak<EndPage>>>> = PerProcess::new();
    PAGES.get_or_init(Mutex::default)
}

impl EndPage {
    fn share(device: &Arc<Device>, start: u64) -> Option<Arc<Self>> {
        let mut pages = end_pages().lock();
        if let Some(page) = pages.get(&start).and_then(Weak::upgrade) {
            drop(pages);
            return Arc::ptr_eq(&page.device, device).then_some(page);
        }
        let reserved = ReservedPages::at(start..start + page_size() as u64)?;
        let page = Arc::new(Self { start, device: device.clone(), _page: reserved });
        pages.insert(start, Arc::downgrade(&page));
        Some(page)
    }
}

impl Drop for EndPage {
    fn drop(&mut self) {
        end_pages().lock().remove(&self.start);
    }
}

impl Reservation {
    /// `None` if the host, or another device, has one of the addresses.
    pub fn new(device: &Arc<Device>, addresses: Range<u64>) -> Option<Self> {
        let page = page_size() as u64;
        let first = addresses.start / page * page;
        let last = (addresses.end - 1) / page * page;
        let ends = [EndPage::share(device, first)?, EndPage::share(device, last)?];
        Some(Self { _ends: ends, _between: ReservedPages::at(first + page..last)? })
    }
}
