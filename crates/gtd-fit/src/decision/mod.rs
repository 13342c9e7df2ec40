//! Which figures are given. [`decide`] is a pure function from measured facts to checks and verdicts.
//!
//! The manual's table of checks has a row for each check in `checks.rs`, in the same order.

mod checklist;
mod checks;
mod decide;
mod outcome;
#[cfg(test)]
mod tests;
mod warnings;

pub use checklist::Verdict;
pub use decide::decide;
pub use outcome::Decision;
