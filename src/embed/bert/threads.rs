//! Which threads a forward pass runs on.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// A partner that finishes this much later had to wait for its core, which some other program is using.
const LATE: Duration = Duration::from_micros(600);
/// After a delay the partner rests this many times as long, so on a busy machine it costs a few percent at most.
const REST_FACTOR: u32 = 40;

static PASSES_RUNNING: AtomicUsize = AtomicUsize::new(0);
static PARTNER: LazyLock<Option<Partner>> = LazyLock::new(|| {
    let has_second_core = std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
    has_second_core.then(lone_thread).flatten().map(|pool| Partner {
        pool,
        born: Instant::now(),
        rests_until: AtomicU64::new(0),
    })
});

thread_local! {
    static STAND_IN: Option<ThreadPool> = lone_thread();
}

/// A second thread for a pass that has the machine to itself.
pub struct Partner {
    pool: ThreadPool,
    born: Instant,
    /// In microseconds since `born`.
    rests_until: AtomicU64,
}

impl Partner {
    pub fn is_ready(&self) -> bool {
        self.born.elapsed().as_micros() as u64 >= self.rests_until.load(Ordering::Relaxed)
    }

    /// `here` must be at least as much work as `there`.
    pub fn join(&self, here: impl FnOnce(), there: impl FnOnce() + Send) {
        let finished_here = self.pool.in_place_scope(|scope| {
            scope.spawn(|_| there());
            here();
            Instant::now()
        });
        let delay = finished_here.elapsed();
        if delay > LATE {
            self.rests_until.store((self.born.elapsed() + delay * REST_FACTOR).as_micros() as u64, Ordering::Relaxed);
        }
    }
}

/// Runs a pass in a rayon pool of one thread, which is the calling thread's own where it has one.
///
/// rten would otherwise spread each product over the pool, which at this size costs more than it saves.
pub fn alone<T: Send>(wants_partner: bool, pass: impl Fn(Option<&Partner>) -> T + Sync) -> T {
    let is_only_pass = PASSES_RUNNING.fetch_add(1, Ordering::Relaxed) == 0;
    let run = || pass(if wants_partner && is_only_pass { PARTNER.as_ref() } else { None });
    let outcome = match rayon::current_num_threads() {
        1 => run(),
        _ => STAND_IN.with(|pool| pool.as_ref().map_or_else(run, |pool| pool.install(run))),
    };
    PASSES_RUNNING.fetch_sub(1, Ordering::Relaxed);
    outcome
}

fn lone_thread() -> Option<ThreadPool> {
    ThreadPoolBuilder::new().num_threads(1).thread_name(|_| "encoder".into()).build().ok()
}
