//! The `toolscout` binary.

// Indexing and JSON allocate many small pieces on many threads, which the system allocators do slowly.
// Huge pages are off in Cargo.toml: they cost about 25 MB and gained no speed.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    toolscout::cli::main()
}
