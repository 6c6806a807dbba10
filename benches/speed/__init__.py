"""Times every feature through every interface, beside the peers. See docs/benchmarks.md."""
