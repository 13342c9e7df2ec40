//! The flags that describe the learner in both `bound` and `verify`.

use gtd_cli::render::format::format_name;
use gtd_sim::Sampling;
use gtd_sim::bounds::{Iterate, MomentSettings};

use super::parse::{parse_name, parse_number};

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "The learner (a family that does not cover it is skipped)")]
pub struct MomentArgs {
    /// iid (independent samples) or trajectory [default: iid; in bound, trajectory with traces or etd]
    #[arg(long, value_parser = parse_name::<Sampling>)]
    pub sampling: Option<Sampling>,
    /// The output to bound: average or last
    #[arg(long, default_value = format_name(&MomentSettings::default().iterate), value_parser = parse_name::<Iterate>)]
    pub iterate: Iterate,
    /// The step size of theta, as in 0.25 or 2^-2 [default: searched for]
    #[arg(long, value_parser = parse_number)]
    pub alpha: Option<f64>,
    /// The step size of y is eta times alpha [default: 1]
    #[arg(long, value_parser = parse_number)]
    pub eta: Option<f64>,
}
