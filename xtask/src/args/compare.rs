//! The flags of `gtd compare`.

use gtd_cli::render::format::format_list;
use gtd_core::Algorithm;
use gtd_sim::compare::{CompareOptions, Contender, Selection};
use gtd_sim::{Decay, Sampling};

use super::experiment::{AreaArgs, RunArgs};
use super::parse::{Grid, parse_count, parse_grid, parse_name};
use super::problem::describe_problem_argument;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    #[arg(help = describe_problem_argument())]
    pub problem: String,
    #[arg(long, value_name = "LIST", value_delimiter = ',', help = describe_algorithm_flag())]
    algorithm: Option<Vec<Contender>>,
    #[arg(long, value_name = "LIST", value_parser = parse_grid, help = describe_alpha_flag())]
    alpha: Option<Grid>,
    #[arg(long, value_name = "LIST", value_parser = parse_grid)]
    #[arg(help = format!("The step size of y is eta times alpha [default: {}]", format_list(CompareOptions::default().eta)))]
    eta: Option<Grid>,
    #[arg(long, value_name = "LIST", value_parser = parse_grid)]
    #[arg(help = format!("Trace decays [default: {}]", format_list(CompareOptions::default().lambda)))]
    lambda: Option<Grid>,
    /// Divide both step sizes by (1 + t/T)^P at step t, as in 1000,0.5
    #[arg(long, value_name = "T,P")]
    decay: Option<Decay>,
    /// The regularisation of a tdrc that is named without its own kappa
    #[arg(long, default_value_t = CompareOptions::default().kappa)]
    kappa: f64,
    /// Updates in each run
    #[arg(long, value_name = "N", default_value_t = CompareOptions::default().steps, value_parser = parse_count)]
    steps: u64,
    /// Runs of each setting
    #[arg(long, value_name = "K", default_value_t = CompareOptions::default().runs, value_parser = parse_count)]
    runs: u64,
    /// Updates between measurements
    #[arg(long, value_name = "N", default_value_t = CompareOptions::default().every, value_parser = parse_count)]
    every: u64,
    /// trajectory or iid [default: trajectory, or iid for a problem with its own state_weights]
    #[arg(long, value_parser = parse_name::<Sampling>)]
    sampling: Option<Sampling>,
    /// Project theta and y on balls of this radius
    #[arg(long, value_name = "R")]
    radius: Option<f64>,
    /// A radius for y alone
    #[arg(long, value_name = "R")]
    radius_y: Option<f64>,
    /// Measure the mean of the iterates, weighted by their step sizes, and not the last
    #[arg(long)]
    average: bool,
    /// What ranks the settings: rmspbe-auc, rmspbe-final, value-error-auc or value-error-final
    /// [default: value-error-auc with traces or etd, and otherwise rmspbe-auc]
    #[arg(long, value_parser = parse_name::<Selection>)]
    select: Option<Selection>,
    #[command(flatten)]
    pub run: RunArgs,
    #[command(flatten)]
    pub areas: AreaArgs,
}

fn describe_algorithm_flag() -> String {
    let list_names = |algorithms: &[Algorithm]| format_list(algorithms).replace(',', ", ");
    format!(
        "Any of {} and lstd. A rule may appear with several values of its parameter, as in \
         tdrc:kappa=0.5,tdrc:kappa=2 or abtd:psi_max=4 [default: {}; gtd only at lambda 0]",
        list_names(&Algorithm::ALL),
        list_names(&CompareOptions::list_default_algorithms()),
    )
}

fn describe_alpha_flag() -> String {
    let (first, last) = CompareOptions::DEFAULT_ALPHA_EXPONENTS.into_inner();
    format!(
        "Step sizes of theta: numbers and ranges, as in 0.1,0.2 or 2^-4..2^0:0.5 or 0.1..0.5:0.1 [default: 2^{first}..2^{last}]"
    )
}

impl Args {
    pub fn to_options(&self) -> CompareOptions {
        let defaults = CompareOptions::default();
        let get_values = |grid: &Option<Grid>, default| grid.clone().map_or(default, |grid| grid.0);
        CompareOptions {
            algorithm: self.algorithm.clone(),
            alpha: get_values(&self.alpha, defaults.alpha),
            eta: get_values(&self.eta, defaults.eta),
            lambda: get_values(&self.lambda, defaults.lambda),
            decay: self.decay,
            kappa: self.kappa,
            steps: self.steps,
            runs: self.runs,
            every: self.every,
            sampling: self.sampling,
            radius: self.radius,
            radius_y: self.radius_y,
            average: self.average,
            select: self.select.unwrap_or(defaults.select),
            seed: self.run.seed,
            simd: self.run.simd,
        }
    }
}
