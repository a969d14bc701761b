//! Decides which of two layouts of a kernel is faster, from pieces of real launches that they take in turn.
//!
//! Pieces differ in their work, and any may be interrupted. So the trial has rounds, each won by the lower time for a
//! work-item, and the challenger must win nearly all: a sign test.

use std::time::Duration;

/// What each side runs in one round.
const ROUND_TIME: Duration = Duration::from_millis(2);
const ROUND_PIECES: u32 = 4;
/// The challenger wins a round with at most this many hundredths of the holder's time.
const MARGIN_PERCENT: u128 = 97;
/// A challenger that is no better has this many wins before so many losses less than once in fifty.
const WINS_NEEDED: u32 = 12;
const LOSSES_ALLOWED: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Holder,
    Challenger,
}

impl Side {
    /// The Thue–Morse sequence gives each side half of any stretch, and has no period for the work to share.
    pub fn of_turn(turn: u32) -> Self {
        if turn.count_ones().is_multiple_of(2) { Self::Holder } else { Self::Challenger }
    }
}

#[derive(Clone, Copy, Default)]
struct Tally {
    time: Duration,
    items: u128,
    pieces: u32,
}

#[derive(Default)]
pub struct Trial {
    round: [Tally; 2],
    wins: u32,
    losses: u32,
}

impl Trial {
    /// Notes a piece, and gives the winner once there is one.
    pub fn record(&mut self, side: Side, items: u64, time: Duration) -> Option<Side> {
        let tally = &mut self.round[side as usize];
        tally.time += time;
        tally.items += u128::from(items);
        tally.pieces += 1;
        if self.round.iter().any(|tally| tally.time < ROUND_TIME || tally.pieces < ROUND_PIECES) {
            return None;
        }
        let [holder, challenger] = std::mem::take(&mut self.round);
        let weigh =
            |own: Tally, other: Tally, percent: u128| (own.time.as_nanos() * percent).saturating_mul(other.items);
        if weigh(challenger, holder, 100) <= weigh(holder, challenger, MARGIN_PERCENT) {
            self.wins += 1;
        } else {
            self.losses += 1;
        }
        if self.losses > LOSSES_ALLOWED {
            return Some(Side::Holder);
        }
        (self.wins >= WINS_NEEDED).then_some(Side::Challenger)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of 200 trials, those that a challenger wins with this many hundredths of the holder's time. Work-items cost three
    /// times as much in every other launch, and one piece in 1,000 is interrupted for 3 ms.
    fn wins(percent: u64) -> usize {
        let winner = |seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut trial = Trial::default();
            (0..).find_map(|turn| {
                let side = Side::of_turn(turn);
                let items = random.u64(50..150);
                let speed = if side == Side::Challenger { percent } else { 100 };
                let work = items * (1 + u64::from(turn) / 16 % 2 * 2) * speed * random.u64(180..220) / 100;
                let interruption = if random.u32(..1000) == 0 { 3_000_000 } else { 0 };
                trial.record(side, items, Duration::from_nanos(work + interruption))
            })
        };
        (0..200).filter(|&seed| winner(seed) == Some(Side::Challenger)).count()
    }

    #[test]
    fn a_faster_challenger_wins_through_noise_and_an_equal_one_does_not() {
        assert!(wins(80) >= 190, "{}", wins(80));
        assert!(wins(100) <= 4, "{}", wins(100));
        assert_eq!(wins(120), 0);
    }
}
