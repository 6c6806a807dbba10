//! `toolscout keys` and `toolscout audit`.

#[derive(clap::Args)]
pub struct KeysArguments {}

pub fn run_keys(_: KeysArguments, _: &crate::settings::Options) -> crate::Result<std::process::ExitCode> {
    Err(crate::Code::Internal.because("this command is not built yet"))
}

#[derive(clap::Args)]
pub struct AuditArguments {}

pub fn run_audit(_: AuditArguments, _: &crate::settings::Options) -> crate::Result<std::process::ExitCode> {
    Err(crate::Code::Internal.because("this command is not built yet"))
}
