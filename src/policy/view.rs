//! A snapshot under the policy of one moment, and what each profile sees of it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
use rayon::prelude::*;

use super::decisions::Decisions;
use super::settings::{PolicySettings, Profile};
use super::{Caller, Effect, EffectSource, effect};
use crate::catalog::{Fingerprint, Tool, portable_name};
use crate::error::{Code, Result};
use crate::index::{Mask, Snapshot, ToolId};
use crate::review::{self, Concern, ConcernKind, Findings};

/// Stands for the profile of a caller that has none.
const EVERYTHING: &str = "*";
/// Pairs of a caller's profile and an asked one that are kept; further pairs are worked out for each request.
const KEPT_SCOPES: usize = 1024;

/// One snapshot under the policy of one moment.
pub struct View {
    pub snapshot: Arc<Snapshot>,
    judged: Arc<Judged>,
}

/// All that does not depend on vectors, so that snapshots with the same tools share it.
struct Judged {
    settings: Arc<PolicySettings>,
    decisions: Arc<Decisions>,
    standings: Vec<Standing>,
    tokens: Vec<usize>,
    /// By label. Each is worked out on first use, so publishing costs the same with any number of profiles.
    scopes: RwLock<HashMap<String, Arc<Scope>>>,
}

/// What policy makes of one version of a tool.
#[derive(Clone, Copy, Debug)]
pub struct Standing {
    pub effect: Effect,
    pub source: EffectSource,
    /// It waits for the operator, and until then is neither offered nor callable.
    pub is_held: bool,
}

/// What one profile sees of a view.
pub struct Scope {
    /// The profile's name, or two names joined by `+` where a request narrowed it.
    pub profile: String,
    pub mask: Mask,
    /// The tokens of all its tools in MCP's format.
    pub catalog_tokens: usize,
    rules: Vec<Arc<Profile>>,
}

impl View {
    pub(super) fn new(snapshot: Arc<Snapshot>, settings: Arc<PolicySettings>, decisions: Arc<Decisions>) -> Self {
        let tokens = snapshot.tools.par_iter().map(|entry| entry.costs.plain(&entry.name, &entry.tool)).collect();
        let mut standings = Vec::with_capacity(snapshot.tools.len());
        for entries in snapshot.tools.chunk_by(|left, right| left.server == right.server) {
            let judge = judge(&settings, &decisions, &entries[0].server);
            standings.extend(entries.iter().map(|entry| judge(&entry.name, entry.tool.fingerprint(), &entry.findings)));
        }
        Self {
            snapshot,
            judged: Arc::new(Judged { settings, decisions, standings, tokens, scopes: RwLock::default() }),
        }
    }

    /// The view of a snapshot that has the same tools.
    pub(super) fn with_vectors(&self, snapshot: Arc<Snapshot>) -> Self {
        Self { snapshot, judged: self.judged.clone() }
    }

    pub fn settings(&self) -> &Arc<PolicySettings> {
        &self.judged.settings
    }

    pub(super) fn decisions(&self) -> &Arc<Decisions> {
        &self.judged.decisions
    }

    /// What `caller` may see, narrowed by the `profile` that it asks for.
    pub fn scope(&self, caller: &Caller, profile: Option<&str>) -> Result<Arc<Scope>> {
        let asked = profile.filter(|&asked| Some(asked) != caller.profile());
        let own_rules = caller.profile().map(|own| self.settings().profile(own)).transpose().map_err(|error| {
            Code::Forbidden.because(format!("{} is bound to a profile that is gone: {error}", caller.name()))
        })?;
        let asked_rules = asked.map(|asked| self.settings().profile(asked)).transpose()?;
        let names: Vec<&str> = caller.profile().into_iter().chain(asked).collect();
        // Quoted, since a profile's name may hold any text.
        let label = format!("{names:?}");
        if let Some(scope) = self.judged.scopes.read().get(&label) {
            return Ok(scope.clone());
        }
        let profile = if names.is_empty() { EVERYTHING.into() } else { names.join("+") };
        let rules = [own_rules, asked_rules].into_iter().flatten().flatten().cloned().collect();
        let scope = Arc::new(self.work_out(profile, rules));
        let mut scopes = self.judged.scopes.write();
        if scopes.len() < KEPT_SCOPES {
            return Ok(scopes.entry(label).or_insert(scope).clone());
        }
        Ok(scope)
    }

    fn work_out(&self, profile: String, rules: Vec<Arc<Profile>>) -> Scope {
        let standings = &self.judged.standings;
        let mut allowed = Vec::with_capacity(standings.len());
        if !rules.is_empty() {
            for entries in self.snapshot.tools.chunk_by(|left, right| left.server == right.server) {
                let tests: Vec<_> = rules.iter().map(|rules| rules.on_server(&entries[0].server)).collect();
                for entry in entries {
                    let effect = standings[allowed.len()].effect;
                    allowed.push(tests.iter().all(|test| test(entry.tool.name(), &entry.name, effect)));
                }
            }
        }
        let mask = Mask::new(standings.len(), |tool| !standings[tool].is_held && (rules.is_empty() || allowed[tool]));
        Scope { profile, catalog_tokens: mask.tools().map(|tool| self.judged.tokens[tool]).sum(), mask, rules }
    }

    /// Whether a scope may know that this server exists: it sees a tool there, or would see any.
    pub fn shows_server(&self, scope: &Scope, server: &str) -> bool {
        scope.rules.iter().all(|rules| rules.covers(server))
            || self.snapshot.tools_of(server).any(|tool| scope.mask.contains(tool))
    }

    /// A tool by its portable name. A hidden tool gets the same error as one that does not exist.
    pub fn resolve(&self, scope: &Scope, name: &str) -> Result<ToolId> {
        self.snapshot.resolve(name).filter(|&tool| scope.mask.contains(tool)).ok_or_else(|| {
            let name = &name[..name.floor_char_boundary(crate::limits::NAME_BYTES)];
            Code::UnknownTool.because(format!("there is no tool {name:?}; use a `name` that a search returned"))
        })
    }

    pub fn standing(&self, tool: ToolId) -> Standing {
        self.judged.standings[tool]
    }

    /// Why a tool is held; empty if it is not.
    pub fn concerns(&self, tool: ToolId) -> Vec<Concern> {
        match &self.snapshot.tools[tool].findings.concerns[..] {
            _ if !self.standing(tool).is_held => Vec::new(),
            [] => vec![Concern::new(ConcernKind::HeldServer, String::new(), String::new())],
            concerns => concerns.to_vec(),
        }
    }

    pub fn effect(&self, tool: ToolId) -> (Effect, EffectSource) {
        let standing = self.standing(tool);
        (standing.effect, standing.source)
    }

    /// Whether the tool only reads, on the word of the operator or of a server that the operator trusts.
    pub fn is_trusted_read(&self, tool: ToolId) -> bool {
        matches!(self.effect(tool), (Effect::Read, EffectSource::Operator | EffectSource::TrustedHint))
    }

    /// Whether a scope would be offered this version of a tool, which need not be in the snapshot.
    pub fn would_offer(&self, scope: &Scope, server: &str, tool: &Tool) -> bool {
        let (name, findings) = (portable_name(server, tool.name()), review::examine(tool, &tool.fields()));
        let standing = judge(self.settings(), self.decisions(), server)(&name, tool.fingerprint(), &findings);
        !standing.is_held
            && scope.rules.iter().all(|rules| rules.on_server(server)(tool.name(), &name, standing.effect))
    }
}

/// The judge of one server's tools, each given by portable name, fingerprint and findings.
fn judge(
    settings: &PolicySettings,
    decisions: &Decisions,
    server: &str,
) -> impl Fn(&str, Fingerprint, &Findings) -> Standing {
    let (is_trusted, holds_all) = (settings.trusted_servers.matches(server), settings.hold_servers.matches(server));
    move |name, fingerprint, findings| {
        let (effect, source) = match decisions.effect(name, fingerprint) {
            Some(effect) => (effect, EffectSource::Operator),
            None => effect::infer(findings, is_trusted),
        };
        let needs_release = holds_all || !findings.concerns.is_empty();
        Standing { effect, source, is_held: needs_release && !decisions.is_released(name, fingerprint) }
    }
}
