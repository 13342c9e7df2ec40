//! The flags of `gtd bound`.

use gtd_core::Algorithm;
use gtd_sim::Decay;
use gtd_sim::bounds::BoundOptions;

use super::moment::MomentArgs;
use super::parse::{parse_count, parse_large_count};
use super::problem::describe_problem_argument;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    #[arg(help = describe_problem_argument(), conflicts_with = "limits")]
    pub problem: Option<String>,
    /// The algorithm. Only the simulated and moment families cover any but gtd, gtd2 and gtd2-mp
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
    /// The most updates that the simulated family may run; 0 skips it [default: 5e8, and fewer with many features]
    #[arg(long, value_name = "N", value_parser = parse_large_count)]
    pub budget: Option<f64>,
    /// The seed of the simulated family's runs
    #[arg(long, default_value_t = BoundOptions::default().seed, value_parser = parse_count)]
    pub seed: u64,
    #[command(flatten)]
    pub moment: MomentArgs,
    /// The trace decay
    #[arg(long, value_name = "L", default_value_t = BoundOptions::default().lambda)]
    pub lambda: f64,
    /// Divide both step sizes by (1 + t/T)^P at step t, as in 1000,0.5
    #[arg(long, value_name = "T,P")]
    pub decay: Option<Decay>,
    /// Project theta and y on balls of this radius. Without a problem: the radius of a ball that holds a fixed point
    #[arg(long, value_name = "R", required_unless_present = "problem")]
    pub radius: Option<f64>,
    /// A radius for y alone
    #[arg(long, value_name = "R")]
    pub radius_y: Option<f64>,
    #[command(flatten)]
    pub limits: LimitArgs,
}

#[derive(clap::Args)]
#[group(id = "limits")]
#[command(next_help_heading = "Without a problem (with --radius)")]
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

    /// The least non-zero eigenvalue of the features' second moment, if known; the rmspbe's bound needs it
    #[arg(long)]
    pub nu: Option<f64>,
    /// The largest error of a ratio, if the learner gets estimated ones; --rho-max then limits the estimates
    #[arg(long, value_name = "EPSILON")]
    pub rho_error: Option<f64>,
}

impl Args {
    pub fn to_options(&self) -> BoundOptions {
        let Self { moment, limits, .. } = self;
        BoundOptions {
            algorithm: self.algorithm,
            delta: self.delta,
            steps: self.steps,
            target_residual: self.target_residual,
            target_rmspbe: self.target_rmspbe,
            target_value_error: self.target_value_error,
            sampling: moment.sampling,
            iterate: moment.iterate,
            alpha: moment.alpha,
            eta: moment.eta,
            lambda: self.lambda,
            decay: self.decay,
            radius: self.radius,
            radius_y: self.radius_y,
            budget: self.budget,
            seed: self.seed,
            features: limits
                .features
                .map(|count| usize::try_from(count).unwrap_or(usize::MAX)),
            feature_max: limits.feature_max,
            reward_max: limits.reward_max,
            rho_max: limits.rho_max,
            gamma: limits.gamma,
            nu: limits.nu,
            rho_error: limits.rho_error,
        }
    }
}
