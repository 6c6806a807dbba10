//! Prometheus metrics of this process.

use std::sync::LazyLock;
use std::time::Instant;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Label = [(&'static str, &'static str); 1];

struct Metrics {
    stages: Family<Label, Histogram, fn() -> Histogram>,
    responses: Family<[(&'static str, u16); 1], Counter>,
    selections: Counter,
    tokens_selected: Counter,
    tokens_saved: Counter,
    tokens_embedded: Counter,
}

static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics {
    stages: Family::new_with_constructor(|| Histogram::new(exponential_buckets(25e-6, 2.0, 20))),
    responses: Family::default(),
    selections: Counter::default(),
    tokens_selected: Counter::default(),
    tokens_saved: Counter::default(),
    tokens_embedded: Counter::default(),
});

/// Runs one stage of the work, such as `encode` or `rank`, and records how long it took.
pub fn timed<T>(stage: &'static str, work: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let outcome = work();
    METRICS.stages.get_or_create(&[("stage", stage)]).observe(started.elapsed().as_secs_f64());
    outcome
}

pub fn count_selection(selected_tokens: usize, catalog_tokens: usize) {
    METRICS.selections.inc();
    METRICS.tokens_selected.inc_by(selected_tokens as u64);
    METRICS.tokens_saved.inc_by(catalog_tokens.saturating_sub(selected_tokens) as u64);
}

pub fn count_embedded(tokens: usize) {
    METRICS.tokens_embedded.inc_by(tokens as u64);
}

pub fn count_response(status: u16) {
    METRICS.responses.get_or_create(&[("status", status)]).inc();
}

/// The text that Prometheus scrapes, with `gauges` given as name, help and value.
pub fn render(gauges: &[(&str, &str, u64)]) -> String {
    let mut registry = Registry::with_prefix("toolscout");
    registry.register("stage_seconds", "Time spent in each stage", METRICS.stages.clone());
    registry.register("http_responses", "HTTP responses by status", METRICS.responses.clone());
    registry.register("selections", "Selections answered", METRICS.selections.clone());
    registry.register("tokens_selected", "Tokens of the definitions offered", METRICS.tokens_selected.clone());
    registry.register(
        "tokens_saved",
        "Tokens that offering the whole catalog would have added",
        METRICS.tokens_saved.clone(),
    );
    registry.register(
        "tokens_embedded",
        "Tokens of tools that the built-in runner read",
        METRICS.tokens_embedded.clone(),
    );
    for &(name, help, value) in gauges {
        registry.register(name, help, ConstGauge::new(value));
    }
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
    text
}
