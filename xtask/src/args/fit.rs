//! The flags of `gtd fit`.

use std::path::PathBuf;

use anyhow::Context;
use clap::{Arg, ArgAction, ArgMatches, Command};
use gtd_core::Algorithm;
use gtd_fit::{Basis, EpisodeEnd, EstimatorChoice, Options};

use super::parse::{parse_count, parse_number};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// One row a transition: CSV or JSON Lines (plain or gzipped), Parquet, a directory of parts, or - for standard input
    pub log: PathBuf,
    /// The discount
    #[arg(long, value_name = "G")]
    pub gamma: f64,
    /// Estimate the return of the first H steps [default: of all steps]
    #[arg(long, value_name = "H", value_parser = parse_count)]
    pub horizon: Option<u64>,
    /// The intervals' level
    #[arg(long, default_value_t = Options::DEFAULT_CONFIDENCE)]
    pub confidence: f64,
    /// Read a standard column from one of another name, as in reward=click or 'phi_*=obs_*'; HEADER= leaves one unread
    #[arg(long, value_name = "NAME=HEADER", value_delimiter = ',', value_parser = parse_column_mapping)]
    pub column: Vec<(String, String)>,
    /// How an episode ends when its last row has no flag
    #[arg(long, value_name = "terminated|truncated")]
    pub episode_end: Option<EpisodeEnd>,
    /// State that the rows are one trajectory that never ends
    #[arg(long)]
    pub continuing: bool,
    /// State that the state columns hold the whole state, which allows estimates over long horizons
    #[arg(long)]
    pub markov: bool,
    /// The log comes from the target policy itself, so every ratio is 1
    #[arg(long, conflicts_with_all = [TARGET_POLICY, TARGET_COLUMN, TARGET_ACTION_COLUMN])]
    pub on_policy: bool,
    #[command(flatten)]
    pub candidates: Candidates,
    /// auto, doubly-robust, or fixed-point for the features' approximation in place of the policy's value
    #[arg(long, value_name = "NAME", default_value = "auto")]
    pub estimator: EstimatorChoice,
    /// What any state's value can be [default: from the log's rewards]
    #[arg(long, value_name = "LOW,HIGH", allow_hyphen_values = true, value_parser = parse_range)]
    pub value_range: Option<[f64; 2]>,
    /// Build features from the numeric columns: linear, polynomial:K or fourier:K
    #[arg(long)]
    pub basis: Option<Basis>,
    /// Also write the weights, or each label's value, as CSV
    #[arg(long, value_name = "FILE.csv")]
    pub out: Option<PathBuf>,
    /// Also write a page of plots
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
    /// Instead, run this learner once through the rows, as in gtd2 or tdrc:kappa=0.7
    #[arg(
        long,
        value_name = "ALGORITHM",
        requires = "alpha",
        help_heading = "Online"
    )]
    pub online: Option<Algorithm>,
    /// The step size of theta
    #[arg(long, requires = "online", value_parser = parse_number, help_heading = "Online")]
    pub alpha: Option<f64>,
    /// The step size of y is eta times alpha
    #[arg(long, requires = "online", default_value = "1", value_parser = parse_number, help_heading = "Online")]
    pub eta: f64,
    /// The trace decay
    #[arg(
        long,
        requires = "online",
        default_value = "0",
        help_heading = "Online"
    )]
    pub lambda: f64,
    /// The weights to start from [default: zeros]
    #[arg(
        long,
        requires = "online",
        value_name = "LIST",
        value_delimiter = ',',
        allow_hyphen_values = true,
        help_heading = "Online"
    )]
    pub initial_theta: Option<Vec<f64>>,
}

fn parse_column_mapping(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, own)| (name.to_owned(), own.to_owned()))
        .ok_or("expected NAME=HEADER, as in reward=click")
}

fn parse_range(text: &str) -> anyhow::Result<[f64; 2]> {
    let (low, high) = text
        .split_once(',')
        .context("expected LOW,HIGH, as in 0,100")?;
    Ok([parse_number(low)?, parse_number(high)?])
}

const TARGET_POLICY: &str = "target-policy";
const TARGET_COLUMN: &str = "target-column";
const TARGET_ACTION_COLUMN: &str = "target-action-column";

pub enum CandidateArg {
    File(PathBuf),
    Column(String),
    ActionColumn(String),
}

/// The values of three flags in the order in which they were given, which a derived parser would lose.
pub struct Candidates(pub Vec<CandidateArg>);

impl clap::Args for Candidates {
    fn augment_args(command: Command) -> Command {
        let make_arg = |name: &'static str| Arg::new(name).long(name).action(ArgAction::Append);
        let policy_help = "A target policy, with columns state, action and probability; repeat it to rank several";
        let column_help = "A column of a target policy's probabilities of the logged actions; repeat it to rank several";
        let action_help = "A column of a deterministic target policy's actions, or the prefix of its continuous ones; repeat it to rank several";
        command
            .arg(
                make_arg(TARGET_POLICY)
                    .value_name("FILE.csv")
                    .value_parser(clap::value_parser!(PathBuf))
                    .help(policy_help),
            )
            .arg(
                make_arg(TARGET_COLUMN)
                    .value_name("HEADER")
                    .help(column_help),
            )
            .arg(
                make_arg(TARGET_ACTION_COLUMN)
                    .value_name("HEADER")
                    .help(action_help),
            )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Candidates {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let files = matches
            .get_many(TARGET_POLICY)
            .into_iter()
            .flatten()
            .cloned()
            .map(CandidateArg::File);
        let columns = matches
            .get_many(TARGET_COLUMN)
            .into_iter()
            .flatten()
            .cloned()
            .map(CandidateArg::Column);
        let action_columns = matches
            .get_many(TARGET_ACTION_COLUMN)
            .into_iter()
            .flatten()
            .cloned()
            .map(CandidateArg::ActionColumn);
        let indices = [TARGET_POLICY, TARGET_COLUMN, TARGET_ACTION_COLUMN]
            .into_iter()
            .flat_map(|name| matches.indices_of(name).into_iter().flatten());
        let mut candidates: Vec<_> = indices
            .zip(files.chain(columns).chain(action_columns))
            .collect();
        candidates.sort_by_key(|&(index, _)| index);
        Ok(Self(
            candidates
                .into_iter()
                .map(|(_, candidate)| candidate)
                .collect(),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|candidates| *self = candidates)
    }
}
