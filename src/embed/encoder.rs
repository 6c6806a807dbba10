//! A BERT sentence encoder that needs no native library: WordPiece, the forward pass, mean pooling.

use tokenizers::Tokenizer;
use tokenizers::models::wordpiece::WordPiece;
use tokenizers::normalizers::BertNormalizer;
use tokenizers::pre_tokenizers::bert::BertPreTokenizer;

use super::bert::{Bert, Side};
use super::files::ModelFiles;
use super::{Embedder, Encoded, Token, start_of};
use crate::catalog::Fingerprint;
use crate::error::{Code, Result};

/// Time grows with the tokens, and the model saw few longer texts in training.
const MAX_TOKENS: usize = 128;

pub struct Encoder {
    id: String,
    is_shipped: bool,
    tokenizer: Tokenizer,
    start_mark: u32,
    end_mark: u32,
    unknown_mark: u32,
    network: Bert,
}

impl Encoder {
    /// The files of a model folder, in the order that [`Self::new`] takes them.
    pub const FILES: [&str; 3] = ["config.json", "vocab.txt", "model.safetensors"];

    /// The tuned model inside the binary.
    pub fn shipped() -> Result<Self> {
        let mut encoder = Self::new([
            include_bytes!("../../models/encoder/config.json"),
            include_bytes!("../../models/encoder/vocab.txt"),
            include_bytes!("../../models/encoder/model.safetensors"),
        ])?;
        // The id stays, since tools do not take the shortcut and their stored vectors hold.
        let shortcut = include_bytes!("../../models/encoder/shortcut.safetensors");
        encoder.network.add_shortcut(shortcut).map_err(|cause| Code::Model.because(cause))?;
        Ok(Self { is_shipped: true, ..encoder })
    }

    /// Whether these are the files of an uncased BERT model.
    pub fn can_run(files: &ModelFiles) -> Result<bool> {
        let [config, vocabulary, weights] = Self::FILES;
        if files.json(config)?["model_type"] != "bert" || files.find(vocabulary)?.is_none() {
            return Ok(false);
        }
        let is_cased = files.read(vocabulary)?.split(|&byte| byte == b'\n').any(|token| token == b"A");
        Ok(!is_cased && files.find(weights)?.is_some())
    }

    pub fn new([config, vocabulary, weights]: [&[u8]; 3]) -> Result<Self> {
        let config = serde_json::from_slice(config).map_err(|error| Code::Model.because(error).at("config.json"))?;
        let ((network, id), tokenizer) = rayon::join(
            || rayon::join(|| Bert::load(config, weights), || Fingerprint::of(weights)),
            || uncased_tokenizer(vocabulary),
        );
        let network = network.map_err(|cause| Code::Model.because(cause))?;
        let tokenizer = tokenizer.map_err(|error| Code::Model.because(error).at("vocab.txt"))?;
        if vocabulary.trim_ascii_end().split(|&byte| byte == b'\n').count() > network.vocabulary_size() {
            return Err(Code::Model.because("vocab.txt has more tokens than the weights"));
        }
        let mark =
            |name| tokenizer.token_to_id(name).ok_or_else(|| Code::Model.because(format!("vocab.txt lacks {name}")));
        let (start_mark, end_mark, unknown_mark) = (mark("[CLS]")?, mark("[SEP]")?, mark("[UNK]")?);
        Ok(Self { id: format!("bert {id}"), is_shipped: false, tokenizer, start_mark, end_mark, unknown_mark, network })
    }

    fn encode(&self, text: &str, side: Side) -> Result<Encoded> {
        let tokens = self.tokens(text)?;
        let token_vectors = self.network.forward(&tokens.iter().map(|token| token.id).collect::<Vec<_>>(), side);
        let mut vector = vec![0.0; self.network.width()];
        for token_vector in token_vectors.chunks_exact(vector.len()) {
            vector.iter_mut().zip(token_vector).for_each(|(sum, value)| *sum += value);
        }
        Ok(Encoded { vector, tokens, token_vectors })
    }

    fn tokens(&self, text: &str) -> Result<Vec<Token>> {
        let pieces =
            self.tokenizer.encode(start_of(text, MAX_TOKENS), false).map_err(|error| Code::Model.because(error))?;
        let room = MAX_TOKENS.min(self.network.max_tokens()).saturating_sub(2);
        let pieces =
            pieces.get_ids().iter().zip(pieces.get_offsets()).take(room).map(|(&id, &(start, end))| (id, start..end));
        let marked = [(self.start_mark, 0..0)].into_iter().chain(pieces).chain([(self.end_mark, 0..0)]);
        Ok(marked.map(|(id, span)| Token { id, span, is_unknown: id == self.unknown_mark }).collect())
    }
}

fn uncased_tokenizer(vocabulary: &[u8]) -> tokenizers::Result<Tokenizer> {
    let mut tokenizer = Tokenizer::new(WordPiece::builder().vocab(WordPiece::read_bytes(vocabulary)?).build()?);
    tokenizer.with_normalizer(Some(BertNormalizer::default()))?;
    tokenizer.with_pre_tokenizer(Some(BertPreTokenizer));
    Ok(tokenizer)
}

impl Embedder for Encoder {
    fn id(&self) -> &str {
        &self.id
    }

    fn is_shipped(&self) -> bool {
        self.is_shipped
    }

    fn embed_request(&self, text: &str) -> Result<Encoded> {
        self.encode(text, Side::Request)
    }

    fn embed_tools(&self, texts: &[&str]) -> Result<Vec<Encoded>> {
        texts.iter().map(|text| self.encode(text, Side::Tool)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::embed::Vector;

    fn texts() -> impl Iterator<Item = String> {
        let sentence = "Find the Café's opening hours, then book_table for 4 people tonight and mail the team";
        [1, 4, 9, 15, 50, 120]
            .into_iter()
            .map(|words| sentence.split(' ').cycle().take(words).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn the_shortcut_leads_close_to_where_all_layers_do() {
        let encoder = Encoder::shipped().unwrap();
        for text in texts() {
            let [short, full] = [Side::Request, Side::Tool]
                .map(|side| Vector::new(&encoder.encode(&text, side).unwrap().vector).unwrap());
            assert!((0.9..0.9999).contains(&short.cosine(&full)), "{} for {text}", short.cosine(&full));
        }
    }

    #[test]
    fn a_request_gets_the_same_vectors_with_a_second_thread_and_without() {
        let encoder = Encoder::shipped().unwrap();
        let encode_all = || texts().map(|text| encoder.embed_request(&text).unwrap().token_vectors).collect::<Vec<_>>();
        let alone = encode_all();
        // Passes that overlap get no partner.
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| assert!(encode_all() == alone));
            }
        });
    }
}
