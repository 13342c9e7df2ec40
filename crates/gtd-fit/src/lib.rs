#![doc = include_str!("../README.md")]

mod basis;
mod decision;
mod error;
mod evaluate;
mod facts;
mod fitted;
mod hash;
mod inference;
mod label;
pub mod limits;
mod measure;
mod online;
mod options;
mod policy;
mod policy_function;
mod progress;
mod range;
mod reason;
mod report;
mod result;
mod setting;
mod solve;
pub mod source;
mod thresholds;
mod transitions;
mod uncertainty;

pub use basis::Basis;
pub use error::{Error, FlagReading, Location, ProbableMeaning};
pub use gtd_core::Algorithm;
pub use inference::AllowanceTerms;
pub use options::{Candidate, EpisodeEnd, EstimatorChoice, Online, Options, Ratios};
pub use policy::Policy;
pub use policy_function::{PolicyFunction, PolicyFunctionError};
pub use progress::Progress;
pub use reason::{Reason, TailCause, Warning};
pub use result::{
    BasisEstimate, Check, Conclusion, Diagnostics, Estimate, Estimator, FeatureScale, Fit,
    FittedDetails, RankedPolicy, RatioBin, Uncovered, Units, WeightProfile,
};
pub use setting::{Remedy, Setting};

/// Estimates the target policy's value from a CSV log. [`fit_source`] reads every other format.
pub fn fit(csv: impl std::io::Read + Send, options: &Options) -> Result<Fit, Error> {
    options.check()?;
    fit_source(&mut source::Csv::new(csv, options)?, options, &())
}

/// Estimates the target policy's value from a log, which is read once, on rayon's threads.
///
/// The result depends on neither the number of threads nor the log's format. Past 32 MiB the parsed rows go to a
/// temporary file, which no other process can open and which is gone when the call returns.
pub fn fit_source(
    source: &mut dyn source::Source<'_>,
    options: &Options,
    progress: &dyn Progress,
) -> Result<Fit, Error> {
    options.check()?;
    // Inside the pool, handing work to another thread takes no system call.
    rayon::scope(|_| report::build_fit(&transitions::read_log(source, options, progress)?))
}
