//! The flags of `gtd bound`.

use gtd_core::Algorithm;
use gtd_sim::bounds::BoundOptions;

use super::moment::MomentArgs;
use super::parse::{parse_count, parse_large_count};
use super::problem::describe_problem_argument;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    #[arg(help = describe_problem_argument(), conflicts_with = "limits")]
    pub problem: Option<String>,
    /// The algorithm. Only the moment family covers any but gtd, gtd2 and gtd2-mp
    #[arg(long, default_value_t = BoundOptions::default().algorithm)]
    pub algorithm: Algorithm,
    /// The probability with which a bound may fail
    #[arg(long, default_value_t = BoundOptions::default().delta)]
    pub delta: f64,
    /// The number of samples [default: 1e6]
    #[arg(long, value_name = "N", group = "question", value_parser = parse_large_count)]
    pub steps: Option<f64>,
    /// Find the fewest samples that guarantee this residual
    #[arg(long, value_name = "ERROR", group = "question")]
    pub target_residual: Option<f64>,
    /// Find the fewest samples that guarantee this rmspbe
    #[arg(long, value_name = "ERROR", group = "question")]
    pub target_rmspbe: Option<f64>,
    /// Find the fewest samples that guarantee this value error
    #[arg(long, value_name = "ERROR", group = "question")]
    pub target_value_error: Option<f64>,
    #[command(flatten)]
    pub moment: MomentArgs,
    #[command(flatten)]
    pub limits: LimitArgs,
}

#[derive(clap::Args)]
#[group(id = "limits")]
#[command(next_help_heading = "Without a problem")]
pub struct LimitArgs {
    /// The number of features
    #[arg(long, value_name = "D", required_unless_present = "problem", value_parser = parse_count)]
    pub features: Option<u64>,
    /// The largest magnitude of a feature
    #[arg(long, value_name = "L", required_unless_present = "problem")]
    pub feature_max: Option<f64>,
    /// The largest magnitude of a reward
    #[arg(long, required_unless_present = "problem")]
    pub reward_max: Option<f64>,
    /// The largest importance ratio
    #[arg(long, required_unless_present = "problem")]
    pub rho_max: Option<f64>,
    /// The discount
    #[arg(long, required_unless_present = "problem")]
    pub gamma: Option<f64>,
    /// The radius of a ball that holds a fixed point
    #[arg(long, required_unless_present = "problem")]
    pub radius: Option<f64>,
    /// The least non-zero eigenvalue of the features' second moment, if known; the rmspbe's bound needs it
    #[arg(long)]
    pub nu: Option<f64>,
}

impl Args {
    pub fn to_options(&self) -> BoundOptions {
        let Self {
            algorithm,
            delta,
            steps,
            target_residual,
            target_rmspbe,
            target_value_error,
            ..
        } = *self;
        let MomentArgs {
            sampling,
            iterate,
            alpha,
            eta,
        } = self.moment;
        let LimitArgs {
            features,
            feature_max,
            reward_max,
            rho_max,
            gamma,
            radius,
            nu,
        } = self.limits;
        let features = features.map(|count| usize::try_from(count).unwrap_or(usize::MAX));
        BoundOptions {
            algorithm,
            delta,
            steps,
            target_residual,
            target_rmspbe,
            target_value_error,
            sampling,
            iterate,
            alpha,
            eta,
            features,
            feature_max,
            reward_max,
            rho_max,
            gamma,
            radius,
            nu,
        }
    }
}
