//! Threads for queries, behind a bounded queue, and the priority of background work.

use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use tokio::sync::oneshot;

use crate::error::{Code, Result};

/// Queued queries for each thread: a fraction of a second of work with the built-in encoder.
const QUEUE_DEPTH: usize = 128;
/// A host that has waited this long is better served by a refusal. It bounds the wait with slow models.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

type Job = Box<dyn FnOnce() + Send>;

/// Keeps search and inference off the async threads. The threads end when it is dropped.
pub struct Workers {
    jobs: Sender<Job>,
}

impl Workers {
    pub fn start(threads: usize) -> Result<Self> {
        let (jobs, queue) = crossbeam_channel::bounded::<Job>(threads * QUEUE_DEPTH);
        for _ in 0..threads {
            let queue = queue.clone();
            std::thread::Builder::new().name("query".into()).spawn(move || {
                for job in queue {
                    // The caller learns of a panic from its closed channel.
                    let _ = catch_unwind(AssertUnwindSafe(job));
                }
            })?;
        }
        Ok(Self { jobs })
    }

    /// Runs `work`, or refuses at once if the queue is full. Work whose caller has gone is skipped.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let overloaded = || Code::Overloaded.because("too many requests are waiting; try again in a second");
        let (reply, answer) = oneshot::channel();
        let queued = Instant::now();
        let job = move || {
            if !reply.is_closed() {
                let _ = reply.send(if queued.elapsed() < LONGEST_WAIT { work() } else { Err(overloaded()) });
            }
        };
        self.jobs.try_send(Box::new(job)).map_err(|_| overloaded())?;
        answer.await.unwrap_or_else(|_| Err(Code::Internal.because("the request crashed its worker; see the log")))
    }

    pub fn queued(&self) -> usize {
        self.jobs.len()
    }
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// Lets queries go ahead of the calling thread, on Linux, where priority is per thread.
pub fn step_back() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(10);
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_full_queue_refuses_and_abandoned_work_is_skipped() {
        let workers = Workers::start(1).unwrap();
        let (release, gate) = crossbeam_channel::bounded(0);
        let mut blocking = Box::pin(workers.run(move || Ok(gate.iter().take(2).count())));
        assert!((&mut blocking).now_or_never().is_none());
        release.send(()).unwrap();

        let ran = Arc::new(AtomicUsize::new(0));
        let count = || {
            let ran = ran.clone();
            workers.run(move || Ok(ran.fetch_add(1, Ordering::Relaxed)))
        };
        (1..QUEUE_DEPTH).for_each(|_| assert!(count().now_or_never().is_none()));
        let mut awaited = Box::pin(count());
        assert!((&mut awaited).now_or_never().is_none());
        assert_eq!(count().await.unwrap_err().code, Code::Overloaded);

        release.send(()).unwrap();
        assert_eq!(awaited.await, Ok(0));
    }

    #[tokio::test]
    async fn a_panic_costs_only_its_own_request() {
        let workers = Workers::start(1).unwrap();
        assert_eq!(workers.run::<()>(|| panic!("on purpose")).await.unwrap_err().code, Code::Internal);
        assert_eq!(workers.run(|| Ok(7)).await, Ok(7));
    }
}
