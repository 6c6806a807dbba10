//! From a host's turn to the few tools that it needs.
//!
//! `narrow` applies the request's filters, `score` and `history` give a list of candidates for each thing
//! asked, `cut` keeps those worth their tokens, and `block` fits them to `k`, the budget and `previous`.

mod answer;
mod block;
mod conversation;
mod cut;
mod degraded;
mod fallback;
mod feedback;
mod history;
mod intents;
mod narrow;
mod next;
mod request;
mod score;
mod settings;
mod warm;
mod why_not;

use std::sync::Arc;

pub use answer::{OmittedTool, Reason, SelectedTool, Selection, Tokens, Verdict, WhyNot};
use arc_swap::ArcSwap;
use block::{Block, Offer};
use conversation::Turn;
use degraded::Unlisted;
pub use fallback::{SEARCH_TOOLS, search_tools};
pub use feedback::{Feedback, FeedbackEntry, FeedbackFilter};
use feedback::{Memory, Teacher};
pub use intents::{Intent, IntentSettings};
use narrow::{Narrowed, PerScope};
pub use request::SelectRequest;
use score::Scorer;
use settings::Rules;
pub use settings::SelectSettings;
use warm::Warmer;

use crate::embed::Models;
use crate::error::Result;
use crate::index::{Mask, ToolId};
use crate::policy::{Scope, View};
use crate::rank::Ranker;
use crate::render::Format;
use crate::store::Store;

/// Answers selections, and holds what selection keeps in memory.
pub struct Selector {
    models: Models,
    teacher: Arc<Teacher>,
    rules: ArcSwap<Rules>,
    pub feedback: Arc<Memory>,
    pub unlisted: Unlisted,
    read_only: PerScope<Mask>,
    warmer: Warmer,
}

impl Selector {
    pub fn start(store: &Store, settings: &SelectSettings, models: &Models) -> Result<Self> {
        let teacher = Arc::new(Teacher::new(models.embedder.clone()));
        Ok(Self {
            models: models.clone(),
            rules: ArcSwap::from_pointee(Rules::new(settings, &teacher)?),
            feedback: Memory::start(store, teacher.clone())?,
            teacher,
            unlisted: Unlisted::default(),
            read_only: PerScope::default(),
            warmer: Warmer::start()?,
        })
    }

    /// Applies an edit of `toolscout.toml`. On an error the earlier settings stay.
    pub fn reconfigure(&self, settings: &SelectSettings) -> Result<()> {
        self.rules.store(Arc::new(Rules::new(settings, &self.teacher)?));
        Ok(())
    }

    /// The operator's pinned tools that `scope` may see.
    pub fn pinned(&self, view: &View, scope: &Scope) -> Vec<ToolId> {
        self.rules.load().pinned.iter().filter_map(|name| view.resolve(scope, name).ok()).collect()
    }

    pub fn intents(&self, view: &View, scope: &Arc<Scope>) -> Vec<Intent> {
        self.rules.load().intents.menu(view, scope)
    }

    /// The answer, and the text that it was chosen for. `unlisted` are the servers that have no tools yet.
    pub fn select(
        &self,
        view: &View,
        scope: &Arc<Scope>,
        request: &SelectRequest,
        unlisted: &[String],
    ) -> Result<(Selection, String)> {
        request.check()?;
        let (snapshot, rules) = (&*view.snapshot, self.rules.load());
        let turns = conversation::turns(request.messages.as_deref().unwrap_or_default(), request.query.as_deref())?;
        let narrowed = Narrowed::new(view, scope, request, &rules.intents, &self.read_only, unlisted)?;
        let questioned = request.why_not.as_deref().map(|name| why_not::find(view, scope, name)).transpose()?;
        self.warmer.warm(snapshot, request.style());

        let previous = request.previous.iter().flatten().filter_map(|name| snapshot.resolve(name));
        let previous: Vec<_> = previous.filter(|&tool| narrowed.searched().contains(tool)).collect();
        let mut pinned =
            if request.skip_pinned || request.style().deferred { Vec::new() } else { self.pinned(view, scope) };
        pinned.retain(|&tool| narrowed.allowed().contains(tool));
        let mut scorer = Scorer {
            ranker: Ranker {
                snapshot,
                mask: narrowed.searched(),
                models: &self.models,
                mode: request.mode.unwrap_or_default(),
                explain: request.explain || questioned.is_some(),
            },
            depth: request.most_tools(),
            also: previous.iter().chain(&pinned).chain(&questioned).copied().collect(),
            teacher: &self.teacher,
            examples: &rules.examples,
            feedback: &self.feedback,
            scope,
            failure: None,
        };
        let mut lists = history::candidates(&mut scorer, &turns);
        lists.extend(request.queries.iter().flatten().map(|query| scorer.score(query)));

        let mut wanted = cut::wanted(&lists, request.min_score);
        // The model has said that it wants one of these, even if the text does not say which.
        if wanted.is_empty() && request.intent.is_some() && (lists.is_empty() || request.min_score.is_none()) {
            wanted = cut::whole_intent(&lists, narrowed.searched(), request.most_tools());
        }
        let scored = score::merged(lists);
        let mut block = Block::new(snapshot, request, &scored, &pinned, &wanted)?;
        if let Some(names) = &request.previous
            && !block.keep(names, &previous)?
        {
            block.fill(&next::likely(&scorer.ranker, &scored, &wanted, &previous))?;
        }
        // Bedrock refuses a conversation with tool calls unless some tool is offered.
        if request.style().format == Format::Bedrock && turns.iter().any(|turn| !turn.calls.is_empty()) {
            block.ensure_one()?;
        }

        let why_not = questioned.map(|tool| why_not::explain(tool, &block, &narrowed, &scored, &wanted));
        let degraded = degraded::causes(&scorer, &block, narrowed.lacks_servers);
        let selection = Selection { why_not, degraded, ..answer(view, scope, request, block)? };
        Ok((selection, asked(request, &turns)))
    }
}

fn answer(view: &View, scope: &Scope, request: &SelectRequest, block: Block) -> Result<Selection> {
    let (offers, did_not_fit) = block.finish();
    let tools: Vec<_> = offers.into_iter().map(|offer| selected(view, offer, request.explain)).collect();
    let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
    let definitions: Vec<_> = tools.iter().map(|tool| &*tool.definition).collect();
    let format = request.style().format;
    let search_call = request.search_call_id.as_deref();
    Ok(Selection {
        selection_id: hex::encode(rand::random::<[u8; 12]>()),
        revision: view.snapshot.revision,
        degraded: Vec::new(),
        tokens: Tokens { selected: tools.iter().map(|tool| tool.tokens).sum(), catalog: scope.catalog_tokens },
        changed: request.previous.as_ref().map(|previous| *previous != names),
        did_not_fit,
        params: (format != Format::Mcp).then(|| format.params(&definitions)).transpose()?,
        search_result: search_call.map(|id| format.search_result(id, &names, &definitions)).transpose()?,
        why_not: None,
        tools,
    })
}

fn selected(view: &View, offer: Offer, explain: bool) -> SelectedTool {
    let (server, tool, name, (effect, effect_source)) = match offer.tool {
        Some(tool) => {
            let entry = &view.snapshot.tools[tool];
            (&*entry.server, entry.tool.name(), &*entry.name, view.effect(tool))
        }
        None => (env!("CARGO_PKG_NAME"), SEARCH_TOOLS, SEARCH_TOOLS, fallback::EFFECT),
    };
    SelectedTool {
        server: server.into(),
        tool: tool.into(),
        name: name.into(),
        score: offer.score(),
        reason: offer.reason,
        effect,
        effect_source,
        tokens: offer.rendered.tokens,
        definition: offer.rendered.definition,
        repairs: offer.rendered.repairs,
        explain: offer.scored.filter(|_| explain).and_then(|scored| scored.evidence.clone()),
    }
}

fn asked(request: &SelectRequest, turns: &[Turn]) -> String {
    let queries = request.queries.iter().flatten().map(String::as_str);
    let parts = request.intent.as_deref().into_iter().chain(turns.last().map(|turn| &*turn.request)).chain(queries);
    parts.collect::<Vec<_>>().join("\n")
}
