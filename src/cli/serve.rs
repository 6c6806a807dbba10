//! `toolscout serve`.

use std::net::SocketAddr;
use std::process::ExitCode;

use super::session;
use crate::engine::Engine;
use crate::error::{Code, Result};
use crate::http;
use crate::settings::{Options, Settings};

/// Connections that may wait to be accepted, enough for a burst from many hosts.
const BACKLOG: u32 = 4096;

#[derive(clap::Args)]
pub struct Arguments {
    /// The address to listen on; port 0 picks a free one [default: 127.0.0.1:7700]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
}

pub fn run(arguments: Arguments, options: &Options) -> Result<ExitCode> {
    let mut settings = Settings::load(options)?;
    let address = arguments.listen.unwrap_or(settings.listen);
    let cannot_listen = |error| {
        Code::InvalidInput.because(format!("cannot listen on {address}: {error}; choose another address with --listen"))
    };
    // Bound first, so that a port in use is reported before any server is started.
    let socket = bind(address).map_err(cannot_listen)?;
    settings.listen = socket.local_addr()?;
    session::run_service(Engine::open(settings)?, async |engine, stopping| {
        let listener = socket.listen(BACKLOG).map_err(cannot_listen)?;
        eprintln!("listening on http://{}", engine.settings().listen);
        http::serve(engine, listener, stopping).await
    })
}

fn bind(address: SocketAddr) -> std::io::Result<tokio::net::TcpSocket> {
    let socket = if address.is_ipv4() { tokio::net::TcpSocket::new_v4() } else { tokio::net::TcpSocket::new_v6() }?;
    // On Windows the same option would let another program take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    Ok(socket)
}
