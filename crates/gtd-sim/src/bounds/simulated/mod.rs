//! The `simulated` family: a tolerance limit from the engine's own runs, at a step size and a sample count that
//! earlier runs chose.

mod budget;
mod ensemble;
mod guarantee;
mod planner;
mod search;
mod settings;
mod step_size;

pub use guarantee::SimulatedGuarantee;
pub use planner::Simulated;
pub use settings::SimulatedSettings;
