//! The flags of `gtd verify`.

use gtd_cli::render::format::{format_list, format_name};
use gtd_core::Algorithm;
use gtd_sim::BoundFamily;
use gtd_sim::verify::VerifyOptions;

use super::experiment::RunArgs;
use super::moment::MomentArgs;
use super::parse::{parse_count, parse_name};
use super::problem::describe_problem_argument;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    #[arg(value_name = "PROBLEM", help = format!("{} [default: the standard suite]", describe_problem_argument()))]
    pub problems: Vec<String>,
    /// The algorithms. Only the moment family covers any but gtd, gtd2 and gtd2-mp
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = format_list(VerifyOptions::default().algorithm))]
    pub algorithm: Vec<Algorithm>,
    /// The families of bounds, each run with its own step sizes: moment, sound, published or eq40
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_name::<BoundFamily>)]
    #[arg(default_value = format_list(VerifyOptions::default().bound.iter().map(format_name)))]
    pub bound: Vec<BoundFamily>,
    /// Samples in each run
    #[arg(long, value_name = "N", default_value_t = VerifyOptions::default().steps, value_parser = parse_count)]
    pub steps: u64,
    /// Runs of each check
    #[arg(long, value_name = "K", default_value_t = VerifyOptions::default().runs, value_parser = parse_count)]
    pub runs: u64,
    /// The probability with which a bound may fail
    #[arg(long, default_value_t = VerifyOptions::default().delta)]
    pub delta: f64,
    /// Print every bound of the standard suite, and not its overview
    #[arg(long)]
    pub full: bool,
    #[command(flatten)]
    pub run: RunArgs,
    #[command(flatten)]
    pub moment: MomentArgs,
}

impl Args {
    pub fn to_options(&self) -> VerifyOptions {
        let (
            &Self {
                steps, runs, delta, ..
            },
            MomentArgs {
                sampling,
                iterate,
                alpha,
                eta,
            },
        ) = (self, self.moment);
        let (algorithm, bound, seed, simd) = (
            self.algorithm.clone(),
            self.bound.clone(),
            self.run.seed,
            self.run.simd,
        );
        VerifyOptions {
            algorithm,
            bound,
            steps,
            runs,
            delta,
            seed,
            simd,
            sampling: sampling.unwrap_or(VerifyOptions::default().sampling),
            iterate,
            alpha,
            eta,
        }
    }
}
