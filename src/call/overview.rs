//! The sentences that tell a model what kinds of tools there are to search for.
//!
//! They stand in every prompt, so no server gets to write them: topics come from a fixed list, and
//! server ids, which the operator chose, appear only when they are short and plain.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;

use crate::index::Snapshot;
use crate::policy::Scope;
use crate::{render, review, text};

const SHOWN_TOPICS: usize = 24;
const SERVER_ID_BYTES: usize = 32;
const SERVER_LIST_TOKENS: usize = 140;

/// What tools commonly act on. A topic is named when it is a word in tools' names.
const TOPICS: &str = "accounts alerts analytics audio balances blockchain bookings branches browser buckets builds \
    calendars campaigns channels charts chats clusters code commands comments commits companies contacts containers \
    crypto customers dashboards databases datasets deployments designs devices diagrams directories dns documents \
    domains emails entities events files flights folders games git graphs hotels images incidents invoices issues \
    jobs locations logs maps markets meetings memory messages metrics models movies music news notes orders packages \
    pages papers payments pdfs pipelines players playlists pods posts prices products projects recipes records \
    reminders reports repositories schedules screenshots secrets security sheets slides speech spreadsheets sql \
    stocks tables tasks teams tests tickets time transactions translation tweets users videos wallets weather web \
    wiki workflows";

/// The overview of each profile's latest scope.
#[derive(Default)]
pub struct Overviews(Mutex<HashMap<String, Overview>>);

type Overview = (Weak<Scope>, Arc<str>);

impl Overviews {
    pub fn of(&self, snapshot: &Snapshot, scope: &Arc<Scope>) -> Arc<str> {
        let known = self.0.lock().get(&scope.profile).cloned();
        if let Some((_, overview)) = known.filter(|(earlier, _)| earlier.as_ptr() == Arc::as_ptr(scope)) {
            return overview;
        }
        let overview: Arc<str> = describe(snapshot, scope).into();
        self.0.lock().insert(scope.profile.clone(), (Arc::downgrade(scope), overview.clone()));
        overview
    }
}

/// It has no counts and is sorted by name, so that most changes to the catalog leave prompt caches alone.
fn describe(snapshot: &Snapshot, scope: &Scope) -> String {
    static TOPIC_OF_TERM: LazyLock<HashMap<String, &str>> =
        LazyLock::new(|| TOPICS.split(' ').map(|topic| (text::terms(topic).concat(), topic)).collect());

    let (mut servers, mut topics) = (BTreeMap::new(), BTreeMap::new());
    for entry in scope.mask.tools().map(|tool| &snapshot.tools[tool]) {
        *servers.entry(&*entry.server).or_default() += 1;
        let [name_terms, ..] = &entry.text.fields;
        for &topic in name_terms.split(' ').filter_map(|term| TOPIC_OF_TERM.get(term)) {
            *topics.entry(topic).or_default() += 1;
        }
    }

    let mut remaining_tokens = SERVER_LIST_TOKENS;
    let fits = |id: &&str| {
        let left = remaining_tokens.checked_sub(render::count_tokens(&format!(", {id}")));
        left.inspect(|&left| remaining_tokens = left).is_some()
    };
    let named: Vec<_> = most_common(&servers).filter(|id| is_plain(id)).take_while(fits).collect();
    let ending = if named.len() < servers.len() { " and more." } else { "." };
    let sentences = [
        sentence("Topics include: ", most_common(&topics).take(SHOWN_TOPICS).collect(), "."),
        sentence("Servers: ", named, ending),
    ];
    sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn most_common<'a>(counts: &BTreeMap<&'a str, usize>) -> impl Iterator<Item = &'a str> + use<'a> {
    let mut names: Vec<_> = counts.keys().copied().collect();
    names.sort_by_cached_key(|name| Reverse(counts[name]));
    names.into_iter()
}

fn is_plain(id: &str) -> bool {
    id.len() <= SERVER_ID_BYTES
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.@/".contains(&byte))
        && !review::is_suspect(&text::words(id).join(" "))
}

fn sentence(opening: &str, mut names: Vec<&str>, ending: &str) -> Option<String> {
    names.sort_unstable();
    (!names.is_empty()).then(|| format!("{opening}{}{ending}", names.join(", ")))
}
