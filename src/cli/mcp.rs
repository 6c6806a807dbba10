//! `toolscout mcp`.

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: Arguments, _: &crate::settings::Options) -> crate::Result<std::process::ExitCode> {
    Err(crate::Code::Internal.because("this command is not built yet"))
}
