//! API keys. The store holds their hashes, and requests read a copy in memory.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::watch;
use utoipa::ToSchema;

use super::caller::Proof;
use super::rate::Meter;
use super::settings::DEFAULT_PROFILE;
use super::{Caller, PolicySettings, Right};
use crate::error::{Code, Result};
use crate::store::{Kind, Store, Subscription, Topic};

/// The admin key's name in the audit trail.
const ADMIN_NAME: &str = "admin";
const NAME_LENGTH: usize = 64;

/// What a new key is to allow.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    /// Names the key in lists and in the audit trail.
    pub name: String,
    /// The profile that it is bound to; `default` if left out. An admin key takes none.
    pub profile: Option<String>,
    /// Its rights; `select` if left out.
    pub rights: Option<Vec<Right>>,
    /// Its own rate limit.
    #[schema(value_type = Option<u32>, minimum = 1)]
    pub requests_per_minute: Option<NonZeroU32>,
}

/// A key, without its secret.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct KeyInfo {
    /// Its name in the audit trail.
    pub name: String,
    /// The profile that it is bound to. An admin key has none.
    pub profile: Option<String>,
    /// What it allows.
    pub rights: Vec<Right>,
    /// Its own rate limit.
    #[schema(value_type = Option<u32>)]
    pub requests_per_minute: Option<NonZeroU32>,
    /// When it was made.
    #[schema(value_type = String)]
    pub created_at: Timestamp,
    /// When it stopped working.
    #[schema(value_type = Option<String>)]
    pub revoked_at: Option<Timestamp>,
}

/// A new key with its secret, which cannot be shown again.
#[derive(Serialize, ToSchema)]
pub struct IssuedKey {
    /// What to send as `Authorization: Bearer`.
    pub key: String,
    /// What it allows.
    #[serde(flatten)]
    pub info: KeyInfo,
}

/// The issued keys, kept in step with the store.
pub struct Keys {
    ring: Arc<Ring>,
    keyless: Meter,
    _subscription: Subscription,
}

struct Ring {
    store: Store,
    /// Revoked keys stay, so that revoking the last key does not let keyless callers back in.
    by_hash: ArcSwap<HashMap<String, (KeyInfo, Arc<Meter>)>>,
    /// Keeps an older reading from replacing a newer one.
    reloading: Mutex<()>,
    changed: watch::Sender<()>,
}

impl Keys {
    pub(super) fn start(store: &Store, changed: watch::Sender<()>) -> Result<Self> {
        let ring =
            Arc::new(Ring { store: store.clone(), by_hash: ArcSwap::default(), reloading: Mutex::default(), changed });
        let follower = ring.clone();
        let subscription = store.subscribe(&[Topic::Records(Kind::Key)], move || {
            follower.reload().unwrap_or_else(|error| tracing::warn!(%error, "could not read the keys"));
        });
        ring.reload()?;
        Ok(Self { ring, keyless: Meter::default(), _subscription: subscription })
    }

    /// A fresh secret. With 192 random bits, a quick hash protects it as well as a slow one.
    pub fn generate() -> String {
        format!("tsk_{}", hex::encode(rand::random::<[u8; 24]>()))
    }

    /// Secrets are only ever compared by hash, so timing tells nothing about them.
    pub fn hash(secret: &str) -> String {
        hex::encode(Sha256::digest(secret))
    }

    /// The caller that holds `secret`.
    pub fn identify(&self, secret: &str, admin_hash: &str) -> Result<Caller> {
        let hash = Self::hash(secret);
        if hash == admin_hash {
            return Ok(Caller { key: Some(ADMIN_NAME.into()), ..Caller::operator() });
        }
        match self.ring.by_hash.load().get(&hash) {
            Some((KeyInfo { name, profile, rights, revoked_at: None, .. }, _)) => Ok(Caller {
                key: Some(name.clone()),
                profile: profile.clone(),
                rights: rights.clone(),
                proof: Proof::Key(hash),
            }),
            _ => Err(Code::Unauthorized.because("the key is wrong or has been revoked; see `toolscout keys list`")),
        }
    }

    /// The caller without a key, until the first key is issued.
    pub fn keyless(&self) -> Option<Caller> {
        self.ring.by_hash.load().is_empty().then(Caller::keyless)
    }

    /// Whether a caller that was let in earlier would still be.
    pub fn still_admits(&self, caller: &Caller) -> bool {
        let keys = self.ring.by_hash.load();
        match &caller.proof {
            Proof::Owner => true,
            Proof::Keyless => keys.is_empty(),
            Proof::Key(hash) => keys.get(hash).is_some_and(|(key, _)| key.revoked_at.is_none()),
        }
    }

    /// Fails unless a caller that was let in earlier would still be.
    pub fn readmit(&self, caller: &Caller) -> Result<()> {
        if self.still_admits(caller) { Ok(()) } else { Err(Code::Unauthorized.because("the key has been revoked")) }
    }

    /// Counts a request against the caller's rate, or says how long it must wait.
    pub fn charge(&self, caller: &Caller, settings: &PolicySettings) -> Result<(), Duration> {
        let take = |meter: &Meter, own_rate: Option<NonZeroU32>| {
            own_rate.or(settings.requests_per_minute).map_or(Ok(()), |rate| meter.take(rate))
        };
        match &caller.proof {
            Proof::Owner => Ok(()),
            Proof::Keyless => take(&self.keyless, None),
            Proof::Key(hash) => {
                self.ring.by_hash.load().get(hash).map_or(Ok(()), |(key, meter)| take(meter, key.requests_per_minute))
            }
        }
    }

    /// Every key ever issued, oldest first.
    pub fn list(&self) -> Result<Vec<KeyInfo>> {
        let mut keys: Vec<KeyInfo> = self.ring.store.records(Kind::Key)?.into_iter().map(|(_, key)| key).collect();
        keys.sort_by_key(|key| key.created_at);
        Ok(keys)
    }

    pub fn issue(&self, request: NewKey, settings: &PolicySettings) -> Result<IssuedKey> {
        let info = request.checked(settings)?;
        if info.name == ADMIN_NAME || !self.live(&info.name)?.is_empty() {
            return Err(Code::Conflict.because(format!("a key is already named {:?}; choose another name", info.name)));
        }
        let key = Self::generate();
        self.ring.store.put_record(Kind::Key, &Self::hash(&key), &info)?;
        self.ring.reload()?;
        Ok(IssuedKey { key, info })
    }

    pub fn revoke(&self, name: &str) -> Result<KeyInfo> {
        // There are two only if they were issued at the same moment.
        let mut keys = self.live(name)?;
        keys.iter_mut().for_each(|(_, key)| key.revoked_at = Some(Timestamp::now()));
        let Some((_, revoked)) = keys.first() else {
            return Err(Code::NotFound.because(format!("no working key is named {name:?}; see `toolscout keys list`")));
        };
        self.ring.store.put_records(Kind::Key, &keys, None)?;
        self.ring.reload()?;
        Ok(revoked.clone())
    }

    fn live(&self, name: &str) -> Result<Vec<(String, KeyInfo)>> {
        let mut keys = self.ring.store.records::<KeyInfo>(Kind::Key)?;
        keys.retain(|(_, key)| key.name == name && key.revoked_at.is_none());
        Ok(keys)
    }
}

impl Ring {
    fn reload(&self) -> Result<()> {
        let _turn = self.reloading.lock();
        let earlier = self.by_hash.load();
        let with_meter = |(hash, key): (String, KeyInfo)| {
            let meter = earlier.get(&hash).map(|(_, meter)| meter.clone()).unwrap_or_default();
            (hash, (key, meter))
        };
        self.by_hash.store(Arc::new(self.store.records(Kind::Key)?.into_iter().map(with_meter).collect()));
        self.changed.send_replace(());
        Ok(())
    }
}

impl NewKey {
    fn checked(self, settings: &PolicySettings) -> Result<KeyInfo> {
        let Self { name, profile, rights, requests_per_minute } = self;
        let invalid = |cause: &str| Err(Code::InvalidRequest.because(cause));
        let is_plain = name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.chars().all(|character| character.is_ascii_alphanumeric() || "._-@".contains(character));
        if !is_plain || name.len() > NAME_LENGTH {
            return invalid("`name` must be a letter or digit, then up to 63 letters, digits or any of . _ - @");
        }
        let mut rights = rights.unwrap_or_else(|| vec![Right::Select]);
        rights.sort();
        rights.dedup();
        let profile = match (rights.last(), profile) {
            (None, _) => return invalid("`rights` is empty; give at least one of select, feedback, call and admin"),
            (Some(Right::Admin), Some(_)) => return invalid("an admin key sees every tool, so it takes no profile"),
            (Some(Right::Admin), None) => None,
            (_, profile) => Some(profile.unwrap_or_else(|| DEFAULT_PROFILE.into())),
        };
        profile.as_deref().map(|name| settings.profile(name)).transpose()?;
        Ok(KeyInfo { name, profile, rights, requests_per_minute, created_at: Timestamp::now(), revoked_at: None })
    }
}
