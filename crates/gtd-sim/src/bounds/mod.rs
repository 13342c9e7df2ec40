//! Everything in `gtd-bounds`, and the bounds and plans that need a model.

pub(crate) mod analysis;
pub(crate) mod family;
mod moment;
mod report;
mod request;
mod settings;
mod simulated;

pub use gtd_bounds::*;
pub use moment::{Moment, MomentGuarantee};
pub use report::{BoundReport, FamilyReport, MeasureReport, Target};
pub use request::BoundOptions;
pub use settings::{DEFAULT_DELTA, DEFAULT_STEP_COUNT, Iterate, MomentSettings};
pub use simulated::{Simulated, SimulatedGuarantee, SimulatedSettings};
