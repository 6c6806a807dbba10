//! A rate limit without a lock.

use std::num::NonZeroU32;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

const MINUTE_IN_NANOSECONDS: u64 = 60_000_000_000;

/// Each request pushes a due time ahead by its share of a minute, and the due time may lead the clock by a minute.
#[derive(Default)]
pub(super) struct Meter(AtomicU64);

impl Meter {
    /// Counts a request, or says how long until one is allowed.
    pub fn take(&self, per_minute: NonZeroU32) -> Result<(), Duration> {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        self.take_at(START.elapsed().as_nanos() as u64, per_minute)
    }

    fn take_at(&self, now: u64, per_minute: NonZeroU32) -> Result<(), Duration> {
        let (share, latest) = (MINUTE_IN_NANOSECONDS / u64::from(per_minute.get()), now + MINUTE_IN_NANOSECONDS);
        let advance = |due: u64| Some(due.max(now) + share).filter(|&next| next <= latest);
        let taken = self.0.try_update(Ordering::Relaxed, Ordering::Relaxed, advance);
        taken.map(drop).map_err(|due| Duration::from_nanos(due + share - latest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_minutes_worth_passes_at_once_and_then_refills_evenly() {
        let (meter, rate, second) = (Meter::default(), NonZeroU32::new(6).unwrap(), 1_000_000_000);
        assert_eq!((0..20).filter(|_| meter.take_at(0, rate).is_ok()).count(), 6);
        assert_eq!(meter.take_at(4 * second, rate), Err(Duration::from_secs(6)));
        assert_eq!((0..20).filter(|_| meter.take_at(20 * second, rate).is_ok()).count(), 2);
        assert_eq!((0..20).filter(|_| meter.take_at(3600 * second, rate).is_ok()).count(), 6);
    }
}
