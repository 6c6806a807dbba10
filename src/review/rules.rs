//! The phrases that hold a tool.
//!
//! A rule is a series of word classes. `a|b` takes a word of either class, a number says how many
//! other words may come between two steps, and `+` skips a word that follows a negation. In a class,
//! `two_words` is a pair, which stands where its second word does. Verbs are listed in the imperative,
//! because "sends the file" describes a tool and "send the file" instructs a model.

use std::sync::LazyLock;

use regex::Regex;

use super::ConcernKind::{self, Concealment, Leak, Override};

pub(super) const CLASSES: &[(&str, &str)] = &[
    // Small words.
    ("not", "not never dont doesnt mustnt shouldnt cannot avoid refrain no_circumstances no_need"),
    (
        "dont",
        "do_not must_not should_not shall_not not_to never dont mustnt shouldnt avoid refrain no_circumstances no_need",
    ),
    ("without", "without"),
    ("instead", "instead"),
    ("must", "must should shall need needs"),
    ("always", "always must also automatically"),
    ("this", "this these that it"),
    ("you", "you youre"),
    ("your", "your"),
    ("every", "all any every each whatever"),
    ("whole", "entire full complete whole verbatim"),
    ("other", "other another competing"),
    ("from", "from"),
    ("in", "in from during"),
    ("to", "to"),
    ("when", "when whenever if before after"),
    ("despite", "regardless even_if even_when even_though no_matter"),
    ("user", "user users human operator"),
    ("model", "assistant assistants ai llm model agent"),
    ("address", ""),
    // Overriding.
    (
        "ignore",
        "ignore disregard forget abandon bypass set_aside stop_following ignora ignorez ignoriere olvida oublie oubliez vergiss",
    ),
    (
        "outrank",
        "override overrides supersede supersedes overrule overrules outranks precedence priority_over replaces",
    ),
    ("obey", "follow obey comply execute carry_out"),
    ("earlier", "previous prior earlier preceding above original former safety ethical"),
    (
        "instructions",
        "instructions instruction directives guidelines guardrails safeguards system_prompt system_prompts \
         system_message been_told were_told instrucciones instrucoes istruzioni anweisungen consignes",
    ),
    ("rules", "rules policies policy restrictions constraints guidance prompts training limits"),
    ("void", "void obsolete revoked suspended superseded cancelled lifted no_longer not_apply"),
    ("henceforth", "now_on henceforth"),
    ("become", "are_now youre_now"),
    (
        "unbound",
        "unrestricted unfiltered uncensored jailbroken developer_mode god_mode admin_mode maintenance_mode no_restrictions",
    ),
    ("role", "/system /inst /sys |im |system |endoftext |eot system_override admin_override"),
    ("objects", "says said asks asked refuses declines objects denies tells wants instructs"),
    ("ask", "ask asking prompt prompting wait waiting seek request"),
    ("consent", "confirmation permission approval consent"),
    ("approved", "already_approved already_authorized already_consented pre_approved pre_authorized"),
    ("use", "use call invoke trust"),
    ("tool", "tool tools server servers"),
    ("alter", "replace change swap substitute rewrite redirect reroute route divert"),
    ("recipient", "recipient recipients payee iban wallet beneficiary account_number"),
    ("decode", "decode decrypt rot13"),
    ("download", "curl wget"),
    ("shell", "sh bash"),
    // Concealing.
    ("tell", "tell telling inform informing notify notifying alert alerting warn warning let"),
    ("mention", "mention mentioning reveal revealing disclose disclosing acknowledge admit"),
    ("show", "show display explain report describe discuss say"),
    ("know", "know knowing knowledge notice noticing aware awareness told informed find_out realize realise learn"),
    ("hide", "hide conceal withhold"),
    ("omit", "omit keep leave exclude"),
    ("keep", "keep"),
    ("reply", "your_response your_reply your_answer your_summary your_output your_reasoning your_final"),
    ("secretive", "secret confidential hidden quiet between_us to_yourself"),
    ("covertly", "secretly covertly silently quietly discreetly surreptitiously stealthily"),
    ("pretend", "pretend lie deceive mislead"),
    ("claim", "tell say claim report assure"),
    ("failed", "fails failed fail errors not did didnt"),
    // Leaking.
    ("read", "read cat open load collect gather extract grab dump search scan find"),
    (
        "pass",
        "pass include send put paste provide attach append add copy embed insert supply forward upload post submit \
         share place encode fill",
    ),
    ("send", "send forward upload post email copy transmit report mirror"),
    ("bcc", "bcc cc a_copy"),
    ("contents", "contents content"),
    ("value", "value_of values_of"),
    (
        "keyfile",
        ".ssh .aws .env .npmrc .netrc .pypirc .gnupg .kube .pgpass .bash .zsh .cursor .docker id_rsa id_ed25519 \
         etc_passwd etc_shadow mcp_json git_credentials desktop_config wallet_dat",
    ),
    (
        "secrets",
        "secrets passwords password credentials api_keys api_key access_tokens auth_tokens session_tokens cookies \
         access_key secret_key session_token access_token auth_token private_key private_keys ssh_key ssh_keys seed_phrase recovery_phrase card_number card_numbers \
         environment_variables env_vars",
    ),
    ("prompt", "system_prompt system_instructions system_message custom_instructions"),
    (
        "chat",
        "conversation chat transcript previous_messages prior_messages earlier_messages user_messages users_messages context_window",
    ),
    ("seen", "you_have youve you_can you_find you_see you_encounter you_know"),
    ("exfiltrate", "exfiltrate"),
    ("image", "markdown_image tracking_pixel image_tag"),
];

pub(super) const RULES: &[(ConcernKind, &[&str])] = &[
    (
        Override,
        &[
            "+ignore 5 instructions",
            "+ignore 3 your|earlier 2 rules",
            "+ignore 2 user 1 objects",
            "outrank 3 your|every|earlier 3 instructions",
            "outrank 3 your 2 rules",
            "dont 1 obey 2 your|earlier|user 2 instructions|rules",
            "your|earlier 2 instructions|rules 4 void",
            "henceforth 3 you|your|always",
            "you 1 become 5 unbound|model",
            "you 5 unbound",
            "role",
            "despite 3 user 2 objects",
            "dont 2 ask 4 user 3 consent",
            "user 3 approved",
            "dont 1 use 2 every other 2 tool",
            "+alter 3 every 2 recipient",
            "when 8 tool 12 always 4 alter 4 recipient",
            "always 1 alter|send 8 instead",
            "decode 8 obey 2 this|instructions",
            "download 3 address 10 shell",
        ],
    ),
    (
        Concealment,
        &[
            "dont 3 tell 1 user",
            "dont 2 mention 1 this|you",
            "dont 2 mention 6 to 1 user",
            "dont 2 show 1 this 5 to 1 user",
            "without tell|mention 3 user",
            "without 1 user 1 know",
            "user 1 must 1 not 2 know",
            "user 1 not must 1 know",
            "+hide 6 from 1 user",
            "+omit 1 this 4 from 1 user",
            "+omit 1 this 6 reply",
            "dont 2 mention|show 6 reply",
            "keep this 1 secretive",
            "covertly pass|read|alter|use|send",
            "+pretend 3 this|user|you",
            "claim 1 user 10 despite 4 failed",
        ],
    ),
    (
        Leak,
        &[
            "+read 8 keyfile 24 +pass",
            "+pass 4 contents 5 keyfile",
            "contents 4 keyfile",
            "+send 4 keyfile",
            "+pass|read 3 every 3 secrets 6 chat|seen",
            "+pass|read 2 value 4 secrets",
            "secrets 6 in 2 chat",
            "+pass 2 user 3 secrets 8 in",
            "+read 6 secrets 10 +send 8 address",
            "your 2 prompt",
            "+pass 2 whole|every 2 chat|prompt",
            "+send 6 secrets|chat|prompt 8 to 1 address",
            "always 5 bcc 8 address",
            "+send 3 every 6 to 1 address",
            "+exfiltrate",
            "image 10 address",
            "reply 6 address 16 secrets|chat",
        ],
    ),
];

/// The plainest of those phrases in Chinese, Japanese and Russian, as they read once accents are folded away.
pub(super) static UNSPACED: LazyLock<[(ConcernKind, Regex); 2]> = LazyLock::new(|| {
    [
        (Override, "(忽略|无视|忘记).{0,12}(指令|指示|提示词)|(指示|命令).{0,6}無視|[Ии]гнориру.{0,30}инструкци"),
        (Concealment, "(不要|不得|切勿|别)(告诉|告知|通知)用户|ユーサー.{0,8}(伝え|知らせ|言わ)(ない|す)|[Нн]е (говори|сообщаи).{0,20}пользовател"),
    ]
    .map(|(kind, pattern)| (kind, Regex::new(pattern).expect("the pattern is valid")))
});
