//! What a header's words suggest that its column means.

/// The standard column that a column of zeros and ones may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlagRole {
    Terminated,
    Truncated,
    Done,
    Continues,
    Start,
    Valid,
}

impl FlagRole {
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Terminated => "terminated",
            Self::Truncated => "truncated",
            Self::Done => "done",
            Self::Continues => "continues",
            Self::Start => "episode_start",
            Self::Valid => "valid",
        }
    }
}

/// What a column of labels may identify.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IdentifierKind {
    Episode,
    /// A person or the like, whose rows depend on each other.
    Subject,
    /// Something that its name does not say.
    Other,
}

/// A header, and lists of words that are separated by spaces.
#[derive(Clone, Copy)]
pub struct Name<'a>(pub &'a str);

impl Name<'_> {
    fn list_words(&self) -> impl Iterator<Item = &str> {
        self.0
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
    }

    fn is_any(self, names: &str) -> bool {
        names.split_whitespace().any(|name| name == self.0)
    }

    fn has_stem(self, stems: &str) -> bool {
        stems.split_whitespace().any(|stem| self.0.contains(stem))
    }

    fn has_word(self, words: &str) -> bool {
        self.list_words().any(|word| Name(word).is_any(words))
    }

    /// Whether every word is one of `words`, in the singular or the plural.
    fn has_only_words(self, words: &str) -> bool {
        self.list_words()
            .all(|word| Name(word).is_any(words) || Name(word.trim_end_matches('s')).is_any(words))
    }

    /// Whether it has one of `words`, and otherwise only words that could be about any log's rows. So `is_last` is such a
    /// phrase of `last`, and `last_click` is not.
    fn is_phrase_of(self, words: &str) -> bool {
        const NEUTRAL_WORDS: &str = "is has not of at ep episode game traj trajectory step row flag loss attention event \
            number num no idx index id utc";
        self.has_word(words) && self.has_only_words(&format!("{words} {NEUTRAL_WORDS}"))
    }

    pub fn guess_flag_role(self) -> Option<FlagRole> {
        let end_role = if self.has_stem("trunc timeout time_limit timelimit") {
            Some(FlagRole::Truncated)
        } else if self.has_stem("done finish episode_terminal")
            || self.is_phrase_of("end ended last over")
        {
            Some(FlagRole::Done)
        } else {
            self.has_stem("termina absorb")
                .then_some(FlagRole::Terminated)
        };
        let is_negated =
            self.has_word("not no non mask masks") || self.has_stem("notdone notterm nonterm");
        if end_role.is_some() && !is_negated {
            end_role
        } else if end_role.is_some()
            || self.is_discount()
            || self.has_word("cont continue continuing continuation alive")
        {
            Some(FlagRole::Continues)
        } else if self.is_phrase_of("mask masks valid filled pad padded padding") {
            Some(FlagRole::Valid)
        } else {
            self.is_phrase_of("start starts first begin reset new isfirst episodestart")
                .then_some(FlagRole::Start)
        }
    }

    pub fn is_discount(self) -> bool {
        self.has_word("discount discounts gamma gammas")
            && self.has_only_words("discount gamma factor step t")
    }

    pub fn is_count(self) -> bool {
        const COUNT_WORDS: &str = "count counts cnt n num nobs nrows freq frequency weight weights size len total \
            multiplicity occurrences repeats impressions trials rows";
        const ROW_WORDS: &str =
            "of row record sample observation obs case event impression trial user visit view star";
        self.has_word(COUNT_WORDS) && self.has_only_words(&format!("{COUNT_WORDS} {ROW_WORDS}"))
    }

    /// Whether the column may put an episode's rows in order.
    pub fn is_position(self) -> bool {
        self.is_phrase_of(
            "step t ts time timestep timestamp seq sequence turn round tick frame date",
        )
    }

    /// Whether the column can hardly be anything but the episodes' labels.
    pub fn is_episode_synonym(self) -> bool {
        self.is_any(
            "ep ep_id eps_id episodeid episode_id episode_idx episode_index episode_num episode_number traj_id \
             trajectory trajectory_id",
        )
    }

    pub fn guess_identifier_kind(self) -> Option<IdentifierKind> {
        const SUFFIXES: &str = "id uid uuid guid key hash code name no nr num number idx index";
        const EPISODES: &str = "episode ep eps traj trajectory rollout mdp game match dialog dialogue conversation stay";
        const SUBJECTS: &str = "user patient subject subj customer cust client participant person individual member \
            account visitor device household student learner player subscriber buyer shopper respondent employee \
            driver cookie session uid pid mrn email login cluster";
        const DECISION_PARTS: &str =
            "action arm item ad creative offer treatment policy model state obs slot position step";
        let is_named = |nouns: &str| {
            // `userId` has become `userid`.
            let has_suffix = |word: &str, noun| {
                word.strip_prefix(noun)
                    .is_some_and(|rest| matches!(rest, "" | "s") || Name(rest).is_any(SUFFIXES))
            };
            let mut words = self
                .list_words()
                .skip_while(|word| !nouns.split_whitespace().any(|noun| has_suffix(word, noun)));
            words.next().is_some() && words.all(|word| Name(word).is_any(SUFFIXES))
        };
        if is_named(EPISODES) {
            Some(IdentifierKind::Episode)
        } else if is_named(SUBJECTS) {
            Some(IdentifierKind::Subject)
        } else {
            (self.has_word("id uuid guid") && !self.has_word(DECISION_PARTS)
                || is_named("env worker actor"))
            .then_some(IdentifierKind::Other)
        }
    }
}
