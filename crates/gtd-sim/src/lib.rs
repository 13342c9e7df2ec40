#![doc = include_str!("../README.md")]

pub mod bounds;
mod decay;
mod error;
mod execution;
mod experiment;
mod graph;
pub mod limits;
mod linear;
mod model;
mod problem;
mod request_error;
mod sampling;
mod serde_adapters;

pub use bounds::analysis::Analysis;
pub use bounds::family::BoundFamily;
pub use decay::{Decay, ParseDecayError};
pub use error::Error;
pub use execution::progress::Progress;
pub use execution::shard;
pub use experiment::{compare, errata, verify};
pub use gtd_core as learners;
pub use model::error::ModelError;
pub use model::{
    Description, Errors, Estimate, EstimatedRatios, MissingQuantity, Model, Summary, Warning,
};
pub use problem::error::{Distribution, ProblemError};
pub use problem::{FeatureSpec, Format, Problem, ProblemSpec, Transition, TransitionSpec, builtin};
pub use request_error::RequestError;
pub use sampling::error::SamplingError;
pub use sampling::logging::Logging;
pub use sampling::logging_error::LoggingError;
pub use sampling::sampler::Sampling;
pub use sampling::stream::{Step, Steps};
