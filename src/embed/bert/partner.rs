//! A second thread for a forward pass that has the machine to itself.
//!
//! A step takes less time than waking a thread, so the partner stays awake for the whole pass. Nobody waits for it
//! to arrive: the second half of each step goes to whichever thread claims it first.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;

use crate::workers;

/// A partner that finishes this much later has lost its core to some other program.
const LATE: Duration = Duration::from_micros(600);
/// After a delay the partner rests this many times as long, so on a busy machine it costs a few percent at most.
const REST_FACTOR: u32 = 40;
/// Stands for the step after the last.
const OVER: usize = usize::MAX;

static PASSES_RUNNING: AtomicUsize = AtomicUsize::new(0);
static PARTNER: LazyLock<Option<Partner>> = LazyLock::new(|| (workers::cores() > 1).then(Partner::start).flatten());

struct Partner {
    invitations: Sender<Arc<Progress>>,
    born: Instant,
    /// In microseconds since `born`.
    rests_until: AtomicU64,
}

/// Counts of second halves.
struct Progress {
    offered: AtomicUsize,
    claimed: AtomicUsize,
    done_by_partner: AtomicUsize,
    second_half: Box<dyn Fn(usize) + Send + Sync>,
}

/// The steps of one pass, each in two halves that can run at once.
pub struct Halves(Arc<Progress>);

impl Halves {
    /// `second_half` is told the number of the step.
    pub fn new(wants_partner: bool, second_half: impl Fn(usize) + Send + Sync + 'static) -> Self {
        let (offered, claimed, done_by_partner) = Default::default();
        let progress = Arc::new(Progress { offered, claimed, done_by_partner, second_half: Box::new(second_half) });
        let is_only_pass = PASSES_RUNNING.fetch_add(1, Ordering::Relaxed) == 0;
        if wants_partner
            && is_only_pass
            && let Some(partner) = PARTNER.as_ref().filter(|partner| partner.is_rested())
        {
            let _ = partner.invitations.try_send(progress.clone());
        }
        Self(progress)
    }

    /// Runs both halves of the next step.
    pub fn step(&self, first_half: impl FnOnce()) {
        let count = self.0.offered.fetch_add(1, Ordering::Release) + 1;
        first_half();
        if self.0.claim(count) {
            return (self.0.second_half)(count - 1);
        }
        let started = Instant::now();
        while self.0.done_by_partner.load(Ordering::Acquire) < count {
            if started.elapsed() < LATE { std::hint::spin_loop() } else { std::thread::yield_now() }
        }
        PARTNER.iter().for_each(|partner| partner.was_awaited(started.elapsed()));
    }
}

impl Drop for Halves {
    fn drop(&mut self) {
        self.0.offered.store(OVER, Ordering::Release);
        PASSES_RUNNING.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Progress {
    fn claim(&self, count: usize) -> bool {
        self.claimed.load(Ordering::Relaxed) < count && self.claimed.fetch_max(count, Ordering::Relaxed) < count
    }

    fn help(&self) {
        while let count @ ..OVER = self.offered.load(Ordering::Acquire) {
            if self.claim(count) {
                // Both halves run the same code on the same shapes, so a panic here ends the first half too.
                (self.second_half)(count - 1);
                self.done_by_partner.store(count, Ordering::Release);
            } else {
                std::thread::yield_now();
            }
        }
    }
}

impl Partner {
    fn start() -> Option<Self> {
        let (invitations, inbox) = crossbeam_channel::bounded::<Arc<Progress>>(2);
        let help = move || inbox.into_iter().for_each(|progress| progress.help());
        std::thread::Builder::new().name("encoder".into()).spawn(help).ok()?;
        Some(Self { invitations, born: Instant::now(), rests_until: AtomicU64::new(0) })
    }

    fn is_rested(&self) -> bool {
        self.born.elapsed().as_micros() as u64 >= self.rests_until.load(Ordering::Relaxed)
    }

    fn was_awaited(&self, delay: Duration) {
        if delay > LATE {
            self.rests_until.store((self.born.elapsed() + delay * REST_FACTOR).as_micros() as u64, Ordering::Relaxed);
        }
    }
}
