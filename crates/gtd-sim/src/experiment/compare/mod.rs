//! Learning curves and step-size sweeps.

mod contender;
mod distance;
pub(crate) mod error;
mod grid;
mod label;
mod lstd;
mod notation;
mod options;
mod partition;
mod plan;
mod request;
mod results;
mod runner;
mod statistics;

pub use contender::Contender;
pub use error::{CompareError, NotationError};
pub use label::Label;
pub use notation::{parse_grid, parse_number};
pub use options::CompareOptions;
pub use request::Compare;
pub use results::{
    Best, Comparison, Curve, CurveReason, GridAxis, NoBestReason, Selection, Setting,
    SettingResult, SkippedTraces,
};
