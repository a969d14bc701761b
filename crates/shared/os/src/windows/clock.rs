//! Clocks.

use std::{sync::OnceLock, time::Duration};

use windows_sys::Win32::{
    Foundation::FILETIME,
    System::{
        Performance::{QueryPerformanceCounter, QueryPerformanceFrequency},
        Threading::{GetCurrentProcess, GetProcessTimes},
    },
};

pub use crate::stopwatch::Stopwatch;

const SECOND: u64 = 1_000_000_000;

fn frequency() -> u64 {
    static FREQUENCY: OnceLock<u64> = OnceLock::new();
    *FREQUENCY.get_or_init(|| {
        let mut frequency = 0;
        // SAFETY: it writes one number.
        unsafe { QueryPerformanceFrequency(&mut frequency) };
        frequency as u64
    })
}

#[inline]
pub fn host_time() -> u64 {
    let mut ticks = 0;
    // SAFETY: it writes one number.
    unsafe { QueryPerformanceCounter(&mut ticks) };
    let (ticks, frequency) = (ticks as u64, frequency());
    ticks / frequency * SECOND + ticks % frequency * SECOND / frequency
}

pub fn resolution() -> u64 {
    SECOND.div_ceil(frequency())
}

pub fn processor_time() -> Duration {
    const UNIT: u64 = 100;
    let [mut start, mut end, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: it writes the four times.
    unsafe { GetProcessTimes(GetCurrentProcess(), &mut start, &mut end, &mut kernel, &mut user) };
    let units = |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
    Duration::from_nanos((units(kernel) + units(user)) * UNIT)
}
