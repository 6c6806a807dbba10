//! Requests whose tool is known, and the nearest of them to a new one.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use rand::{Rng, SeedableRng};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::embed::{Embedder, Embedding, Encoded, Vector, differing_bits};
use crate::index::ToolId;
use crate::text;

/// 64-bit words in a sketch of a request's terms.
const SKETCH: usize = 6;
/// The lessons that vote on one request.
const NEIGHBOURS: usize = 24;
/// The most lessons that are looked at to find them.
const SHORTLIST: usize = 256;
/// Where likeness starts, between the similarity of unrelated requests (0) and equal ones (1).
const ALIKE: f32 = 0.4;
/// Requests that differ in more than this share of their signs are not alike.
const DIFFERING_SIGNS: f32 = 0.41;
/// How much more a closer lesson counts than a farther one of the same caller.
const SHARPNESS: i32 = 4;
/// An undisputed lesson of this likeness is a caller's whole vote.
const FULL_VOTE: f32 = 0.5;
/// All callers together count for this many.
const MOST_VOTES: f32 = 1.5;

/// Embeds the requests of lessons.
pub struct Teacher {
    embedder: Option<Arc<dyn Embedder>>,
    /// The cosine of two unrelated requests, which is near 0 for some models and near 0.8 for others.
    unrelated: OnceLock<f32>,
}

impl Teacher {
    pub fn new(embedder: Option<Arc<dyn Embedder>>) -> Self {
        Self { embedder, unrelated: OnceLock::new() }
    }

    pub fn model(&self) -> Option<&str> {
        self.embedder.as_deref().map(Embedder::id)
    }

    /// `None` without a working model.
    pub fn embed(&self, request: &str) -> Option<Embedding> {
        let vector = self.embedder.as_ref()?.embed_request(request).ok()?.vector;
        Embedding::new(&Encoded { vector, ..Encoded::default() }).ok()
    }

    fn unrelated(&self) -> Option<f32> {
        let measure = || {
            let [left, right] = ["What is a good recipe for lentil soup?", "Renew my parking permit before Friday."];
            let cosine = self.embed(left)?.vector.cosine(&self.embed(right)?.vector);
            Some(*self.unrelated.get_or_init(|| cosine.clamp(0.0, 0.95)))
        };
        self.unrelated.get().copied().or_else(measure)
    }
}

/// A new request.
pub struct Probe<'a> {
    pub text: &'a str,
    pub vector: Option<&'a Vector>,
    pub teacher: &'a Teacher,
}

/// One request and the tool that served it.
pub struct Lesson {
    id: u64,
    /// The portable name.
    tool: Box<str>,
    caller: u64,
    sketch: [u64; SKETCH],
    vector: Option<Vector>,
}

impl Lesson {
    pub fn new(id: u64, tool: &str, caller: &str, request: &str, vector: Option<Vector>) -> Self {
        Self {
            id,
            tool: tool.into(),
            caller: FxBuildHasher.hash_one(caller),
            sketch: sketch(request).unwrap_or_default(),
            vector,
        }
    }
}

/// Lessons in order of id, with their signs side by side for a quick scan.
#[derive(Default)]
pub struct Lessons {
    lessons: Vec<Lesson>,
    sketches: Vec<u64>,
    /// The signs of the vectors, up to the first lesson that has none.
    signs: Vec<u64>,
    signed: usize,
}

impl Lessons {
    pub fn push(&mut self, lesson: Lesson) {
        self.sketches.extend(lesson.sketch);
        self.lessons.push(lesson);
        self.sign();
    }

    /// The id of the first lesson without a vector.
    pub fn unembedded(&self) -> Option<u64> {
        self.lessons.get(self.signed).map(|lesson| lesson.id)
    }

    pub fn set_vector(&mut self, id: u64, vector: Vector) {
        if let Ok(place) = self.lessons.binary_search_by_key(&id, |lesson| lesson.id) {
            self.lessons[place].vector.get_or_insert(vector);
            self.sign();
        }
    }

    pub fn retain(&mut self, keeps: impl Fn(u64) -> bool) {
        let lessons = std::mem::take(self).lessons;
        lessons.into_iter().filter(|lesson| keeps(lesson.id)).for_each(|lesson| self.push(lesson));
    }

    fn sign(&mut self) {
        while let Some(vector) = self.lessons.get(self.signed).and_then(|lesson| lesson.vector.as_ref()) {
            self.signs.extend(vector.signs());
            self.signed += 1;
        }
    }

    /// How strongly like requests speak for each `visible` tool: at most 1 for each caller, however often it repeats itself.
    pub fn votes(&self, probe: &Probe, visible: impl Fn(&str) -> Option<ToolId>) -> Vec<(ToolId, f32)> {
        if self.lessons.is_empty() {
            return Vec::new();
        }
        let mut tools = FxHashMap::default();
        let mut weight_of_caller = FxHashMap::<u64, f32>::default();
        // The closest likeness and the summed weight, by tool and caller.
        let mut ballots = std::collections::BTreeMap::<(ToolId, u64), (f32, f32)>::new();
        let neighbours = self.alike(probe).into_iter().filter_map(|(lesson, likeness)| {
            Some(((*tools.entry(&lesson.tool).or_insert_with(|| visible(&lesson.tool)))?, lesson.caller, likeness))
        });
        for (tool, caller, likeness) in neighbours.take(NEIGHBOURS) {
            let weight = likeness.powi(SHARPNESS);
            *weight_of_caller.entry(caller).or_default() += weight;
            ballots.entry((tool, caller)).or_insert((likeness, 0.0)).1 += weight;
        }

        let mut votes: Vec<(ToolId, f32)> = Vec::new();
        for ((tool, caller), (likeness, weight)) in ballots {
            let vote = (likeness * weight / weight_of_caller[&caller] / FULL_VOTE).min(1.0);
            match votes.last_mut() {
                Some((last, sum)) if *last == tool => *sum = (*sum + vote).min(MOST_VOTES),
                _ => votes.push((tool, vote)),
            }
        }
        votes
    }

    /// Lessons with their likeness, from 0 to 1, closest first. Words stand in while any vector is missing.
    fn alike(&self, probe: &Probe) -> Vec<(&Lesson, f32)> {
        let vector = probe.vector.filter(|_| self.unembedded().is_none());
        let similarities: Vec<_> = match vector.and_then(|vector| Some((vector, probe.teacher.unrelated()?))) {
            Some((vector, unrelated)) => (self.nearest(&vector.signs(), &self.signs, vector.width()))
                .filter_map(|(lesson, _)| {
                    Some((lesson, (lesson.vector.as_ref()?.cosine(vector) - unrelated) / (1.0 - unrelated)))
                })
                .collect(),
            None => (sketch(probe.text).iter())
                .flat_map(|sketch| self.nearest(sketch, &self.sketches, 64 * SKETCH))
                .map(|(lesson, differing)| (lesson, (std::f32::consts::PI * differing).cos()))
                .collect(),
        };
        let likeness = |(lesson, similarity): (_, f32)| (lesson, ((similarity - ALIKE) / (1.0 - ALIKE)).min(1.0));
        let mut alike: Vec<_> =
            similarities.into_iter().map(likeness).filter(|&(_, likeness)| likeness > 0.01).collect();
        alike.sort_by(|left, right| right.1.total_cmp(&left.1).then(right.0.id.cmp(&left.0.id)));
        alike
    }

    /// The lessons whose `rows` differ least from `signs`, with the share of the `bits` that differ.
    fn nearest<'a>(
        &'a self,
        signs: &[u64],
        rows: &[u64],
        bits: usize,
    ) -> impl Iterator<Item = (&'a Lesson, f32)> + use<'a> {
        let limit = (DIFFERING_SIGNS * bits as f32) as u16;
        let distances = differing_bits(signs, rows).into_iter().zip(0..self.lessons.len());
        let mut near: Vec<_> = distances.filter(|&(distance, _)| distance <= limit).collect();
        if near.len() > SHORTLIST {
            near.select_nth_unstable_by_key(SHORTLIST, |&(distance, place)| (distance, std::cmp::Reverse(place)));
            near.truncate(SHORTLIST);
        }
        near.into_iter().map(move |(distance, place)| (&self.lessons[place], f32::from(distance) / bits as f32))
    }
}

/// The signs of a sum of one random direction for each term, so that requests which share terms share signs.
fn sketch(request: &str) -> Option<[u64; SKETCH]> {
    let mut terms = text::terms(&request[..request.floor_char_boundary(super::QUERY_BYTES)]);
    terms.sort_unstable();
    terms.dedup();
    let mut sums = [0_i32; 64 * SKETCH];
    for term in &terms {
        let mut random = rand::rngs::SmallRng::seed_from_u64(FxBuildHasher.hash_one(term));
        for sums in sums.chunks_exact_mut(8) {
            sums.iter_mut()
                .zip(random.next_u64().to_le_bytes())
                .for_each(|(sum, byte)| *sum += 2 * i32::from(byte) - 255);
        }
    }
    let word = |place: usize| sums[64 * place..][..64].iter().fold(0, |word, &sum| word << 1 | u64::from(sum > 0));
    (!terms.is_empty()).then(|| std::array::from_fn(word))
}
