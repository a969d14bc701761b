//! Which waiting request the compiler takes next, and which are not worth a core yet.
//!
//! A request *pays* if, at the rate at which its kernel has lately run, the code would soon save the time that it
//! takes to make. Those go first, by saving over cost. The others share a small allowance.

use std::time::Duration;

/// The time within which code must repay its making.
const HORIZON: Duration = Duration::from_secs(10);
/// The yield, in thousandths, of code that just does so.
const PAYS: u128 = 1000;
/// The allowance starts at this, and grows by one part in so many of each core's time.
const FIRST_ALLOWANCE: Duration = Duration::from_millis(100);
const ALLOWANCE_PARTS: u32 = 25;
/// A rate is taken over at least this long, since a kernel's launches come in bursts.
const WINDOW: Duration = Duration::from_millis(250);

/// How a request stands. By default it waits.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    /// What the code would have saved, had it been there for the last `age`.
    pub saving: Duration,
    pub age: Duration,
    /// The expected time of the compiler.
    pub cost: Duration,
    /// Whether the kernel has run for long enough to be considered at all.
    pub is_ripe: bool,
}

struct Entry<R> {
    request: R,
    /// Its age and its saving at the start of the present window, and at that of the one before.
    marks: [(Duration, Duration); 2],
}

impl<R> Entry<R> {
    /// The saving within the horizon, over the cost, in thousandths.
    fn yield_of(&mut self, demand: Demand) -> u128 {
        if demand.age >= self.marks[0].0 + WINDOW {
            self.marks = [(demand.age, demand.saving), self.marks[0]];
        }
        let (age, saving) = self.marks[1];
        let recent_saving = demand.saving.saturating_sub(saving).as_micros();
        let period = demand.age.saturating_sub(age).as_micros();
        recent_saving * HORIZON.as_micros() * PAYS / (period * demand.cost.as_micros()).max(1)
    }
}

pub struct Agenda<R> {
    waiting: Vec<Entry<R>>,
    /// What has been taken from the allowance.
    spent: Duration,
}

impl<R> Default for Agenda<R> {
    fn default() -> Self {
        Self { waiting: Vec::new(), spent: Duration::ZERO }
    }
}

/// A request's turn.
pub struct Turn<R> {
    pub request: R,
    /// What it has drawn on the allowance, if it does not pay.
    pub advance: Option<Duration>,
}

impl<R> Agenda<R> {
    pub fn push(&mut self, request: R) {
        self.waiting.push(Entry { request, marks: Default::default() });
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn drain(&mut self) -> impl Iterator<Item = R> {
        self.waiting.drain(..).map(|entry| entry.request)
    }

    /// `core_time` is the time of all cores since the first request. One that has no demand is dropped.
    pub fn next(&mut self, core_time: Duration, mut demand: impl FnMut(&R) -> Option<Demand>) -> Option<Turn<R>> {
        let allowance = (FIRST_ALLOWANCE + core_time / ALLOWANCE_PARTS).saturating_sub(self.spent);
        let mut offers = Vec::new();
        self.waiting.retain_mut(|entry| {
            let demand = demand(&entry.request);
            offers.extend(demand.map(|demand| (entry.yield_of(demand), demand)));
            demand.is_some()
        });
        let offers = offers.into_iter().enumerate();
        let open = offers.filter(|(_, (gain, demand))| demand.is_ripe && (*gain >= PAYS || demand.cost <= allowance));
        let (index, (gain, demand)) = open.max_by_key(|(_, (gain, demand))| (*gain, demand.saving))?;
        let advance = (gain < PAYS).then_some(demand.cost);
        self.spent += advance.unwrap_or_default();
        Some(Turn { request: self.waiting.remove(index).request, advance })
    }

    /// Corrects an advance by the time that the compiler really took.
    pub fn settle(&mut self, advance: Duration, taken: Duration) {
        self.spent = self.spent.saturating_sub(advance) + taken;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLISECOND: Duration = Duration::from_millis(1);

    /// A kernel's name, the thousandths of a core that tuning would save, its cost in ms, and when its launches end.
    type Kernel = (&'static str, u32, u32, u32);

    /// The kernels that one compiler tunes in that many ms.
    fn tuned(kernels: &[Kernel], cores: u32, duration: u32) -> Vec<&'static str> {
        let mut agenda = Agenda::default();
        kernels.iter().for_each(|kernel| agenda.push(*kernel));
        let mut order = Vec::new();
        let mut now = 1;
        while now < duration {
            let demand = |&(_, share, cost, end): &Kernel| {
                let saving = MILLISECOND * now.min(end) * share / 1000;
                Some(Demand { saving, age: MILLISECOND * now, cost: MILLISECOND * cost, is_ripe: true })
            };
            let turn = agenda.next(MILLISECOND * now * cores, demand);
            order.extend(turn.as_ref().map(|turn| turn.request.0));
            now += turn.map_or(50, |turn| turn.request.2);
        }
        order
    }

    const STEP: [Kernel; 4] = [
        ("sort", 1, 2000, u32::MAX),
        ("clear", 2, 60, u32::MAX),
        ("forces", 400, 150, u32::MAX),
        ("fft", 50, 250, u32::MAX),
    ];

    #[test]
    fn what_pays_best_comes_first_and_costly_code_for_a_trifle_waits() {
        assert_eq!(tuned(&STEP, 2, 10_000), ["forces", "fft", "clear"]);
        assert_eq!(tuned(&STEP, 2, 30_000), ["forces", "fft", "clear", "sort"]);
    }

    #[test]
    fn many_cores_have_time_for_everything() {
        assert_eq!(tuned(&STEP, 64, 1000), ["forces", "fft", "clear", "sort"]);
    }

    #[test]
    fn a_kernel_that_is_no_longer_launched_loses_its_place() {
        let kernels = [("first", 900, 300, u32::MAX), ("second", 800, 300, u32::MAX), ("prompt", 600, 800, 200)];
        assert_eq!(tuned(&kernels, 2, 3000), ["first", "second"]);
    }
}
