//! The mock over stdio: a child process joins its standard streams to a socket of the test.

use std::io::{Read, Write};
use std::sync::Arc;

use futures::stream::{SelectAll, StreamExt};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::Inner;
use super::protocol::{self, HANG_UP, Replies};

pub const ADDRESS_VARIABLE: &str = "MOCK_ADDRESS";

#[test]
#[ignore = "needs a running mock, which starts it as a child process"]
fn bridge() {
    let Ok(address) = std::env::var(ADDRESS_VARIABLE) else { return };
    let mut outward = std::net::TcpStream::connect(address).unwrap();
    outward.set_nodelay(true).unwrap();
    let mut inward = outward.try_clone().unwrap();
    let env: std::collections::BTreeMap<_, _> = std::env::vars().collect();
    writeln!(outward, "{}", json!({"pid": std::process::id(), "env": env})).unwrap();
    std::thread::spawn(move || pump(&mut std::io::stdin(), &mut outward));
    pump(&mut inward, &mut std::io::stdout());
}

fn pump(from: &mut impl Read, to: &mut impl Write) {
    let mut chunk = [0; 8192];
    while let Ok(length @ 1..) = from.read(&mut chunk) {
        let _ = to.write_all(&chunk[..length]);
    }
    std::process::exit(0);
}

pub async fn serve(listener: TcpListener, inner: Arc<Inner>) {
    while let Ok((socket, _)) = listener.accept().await {
        let inner = inner.clone();
        tokio::spawn(async move {
            inner.state.lock().open_children += 1;
            converse(socket, &inner).await;
            inner.state.lock().open_children -= 1;
        });
    }
}

async fn converse(socket: TcpStream, inner: &Arc<Inner>) -> Option<()> {
    socket.set_nodelay(true).ok()?;
    let (input, mut output) = socket.into_split();
    let mut lines = BufReader::new(input).lines();
    let child = serde_json::from_str(&lines.next_line().await.ok()??).unwrap();
    inner.state.lock().children.push(child);
    let mut replies = SelectAll::<Replies>::new();
    loop {
        tokio::select! {
            line = lines.next_line() => {
                let request: Value = serde_json::from_str(&line.ok()??).unwrap();
                if request["method"] == "initialize" {
                    replies.push(protocol::announcements(inner, json!({})));
                }
                replies.push(protocol::replies(inner, request));
            }
            Some(reply) = replies.next() => {
                if reply == HANG_UP {
                    return None;
                }
                output.write_all(format!("{reply}\n").as_bytes()).await.ok()?;
            }
        }
    }
}
