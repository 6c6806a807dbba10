//! Tokens that carry a call from one round to the next, each good once in any process on the store.
//!
//! A record's key is the hash of its token and of the call that it is for. So the store holds neither
//! tokens nor arguments, and a token that is shown for any other call finds nothing and uses nothing up.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::catalog::Fingerprint;
use crate::error::{Code, Result};
use crate::store::{Kind, Store};

/// Tells our tokens from the `requestState` of a server.
const PREFIX: &str = "toolscout-";
const SWEEP_INTERVAL_SECONDS: i64 = 60;

/// How far a call has come.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// It waits for a person's answer.
    Asked,
    /// A person agreed, and the server has asked for input.
    Confirmed,
    /// It needed no confirmation, and the server's state could be mistaken for a token of ours.
    Allowed,
}

#[derive(Serialize, Deserialize)]
struct Ticket {
    stage: Stage,
    expires_at: Timestamp,
}

#[derive(Clone)]
pub struct Tickets {
    store: Store,
    swept_at: Arc<AtomicI64>,
}

pub fn is_token(state: &str) -> bool {
    state.starts_with(PREFIX)
}

impl Tickets {
    pub fn new(store: &Store) -> Self {
        Self { store: store.clone(), swept_at: Arc::default() }
    }

    /// A token for the next round of `call`, and when it expires. It carries the server's own state.
    pub async fn issue(
        &self,
        call: Fingerprint,
        stage: Stage,
        server_state: Option<&str>,
        lifetime: SignedDuration,
    ) -> Result<(String, Timestamp)> {
        let mut token = format!("{PREFIX}{}", hex::encode(rand::random::<[u8; 16]>()));
        token.extend(server_state.into_iter().flat_map(|state| [".", state]));
        let now = Timestamp::now();
        let (store, key, expires_at) = (self.store.clone(), key(call, &token), now + lifetime);
        tokio::task::spawn_blocking(move || store.put_record(Kind::Confirmation, &key, &Ticket { stage, expires_at }))
            .await??;
        self.sweep_if_due(now);
        Ok((token, expires_at))
    }

    /// Uses a token up, and gives the stage and the server's state that it was issued with.
    pub async fn redeem(&self, call: Fingerprint, token: &str) -> Result<(Stage, Option<String>)> {
        let (store, key) = (self.store.clone(), key(call, token));
        let taken = tokio::task::spawn_blocking(move || -> Result<_> {
            let Some(ticket) = store.record::<Ticket>(Kind::Confirmation, &key)? else { return Ok(None) };
            Ok(store.delete_record(Kind::Confirmation, &key)?.then_some(ticket))
        });
        match taken.await??.filter(|ticket| ticket.expires_at > Timestamp::now()) {
            Some(ticket) => Ok((ticket.stage, token.split_once('.').map(|(_, state)| state.to_owned()))),
            None => Err(Code::Forbidden.because(
                "the confirmation is used up, has expired, or is for another caller, other arguments or an earlier \
                 version of the tool; nothing was run, so call again without it to be asked anew",
            )),
        }
    }

    /// Forgets the questions that nobody answered, in the background.
    fn sweep_if_due(&self, now: Timestamp) {
        let interval = now.as_second() / SWEEP_INTERVAL_SECONDS;
        if self.swept_at.swap(interval, Ordering::Relaxed) == interval {
            return;
        }
        let store = self.store.clone();
        tokio::task::spawn_blocking(move || -> Result<()> {
            let tickets = store.records::<Ticket>(Kind::Confirmation)?;
            let mut expired = tickets.iter().filter(|(_, ticket)| ticket.expires_at <= now);
            expired.try_for_each(|(key, _)| store.delete_record(Kind::Confirmation, key).map(drop))
        });
    }
}

fn key(call: Fingerprint, token: &str) -> String {
    Fingerprint::of(format!("{call} {token}")).to_string()
}
