//! When to talk to a server next.

use std::time::Duration;

use tokio::sync::Semaphore;

/// A wait that doubles each time it is taken.
pub struct Backoff {
    first: Duration,
    longest: Duration,
    next: Duration,
}

impl Backoff {
    pub fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest, next: first }
    }

    pub fn reset(&mut self) {
        self.next = self.first;
    }

    pub fn take(&mut self) -> Duration {
        let wait = self.next.min(self.longest);
        self.next = wait * 2;
        jittered(wait)
    }
}

/// Keeps servers that started together from being asked together for ever.
pub fn jittered(wait: Duration) -> Duration {
    wait.mul_f64(rand::random_range(0.9..1.1))
}

/// Starts `work` when a slot is free. It gives the slot up after `patience`, so that servers which
/// hang cannot keep the others waiting.
pub async fn in_slot<T>(slots: &Semaphore, patience: Duration, work: impl Future<Output = T>) -> T {
    let slot = slots.acquire().await;
    let mut work = std::pin::pin!(work);
    if let Ok(outcome) = tokio::time::timeout(patience, &mut work).await {
        return outcome;
    }
    drop(slot);
    work.await
}
