//! Which threads a forward pass runs on.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::{ThreadPool, ThreadPoolBuilder};

static PASSES_RUNNING: AtomicUsize = AtomicUsize::new(0);
static PARTNER: LazyLock<Option<Partner>> = LazyLock::new(|| {
    let has_second_core = std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
    has_second_core.then(lone_thread).flatten().map(Partner)
});

thread_local! {
    static STAND_IN: Option<ThreadPool> = lone_thread();
}

/// A second thread for a pass that has the machine to itself.
pub struct Partner(ThreadPool);

impl Partner {
    pub fn join(&self, here: impl FnOnce(), there: impl FnOnce() + Send) {
        self.0.in_place_scope(|scope| {
            scope.spawn(|_| there());
            here();
        });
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
