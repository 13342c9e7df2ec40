//! The module `gtd._native`. It only converts: every default and every check is a library's.

mod arrow;
mod call;
mod divergence;
mod experiments;
mod fit;
mod fit_keywords;
mod learner;
mod policy_function;
mod report;
mod sample;
mod table;
mod tiles;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::experiments::{Model, bound, compare, describe, verify};
    #[pymodule_export]
    use crate::fit::fit;
    #[pymodule_export]
    use crate::learner::Learner;
    #[pymodule_export]
    use crate::report::Report;
    #[pymodule_export]
    use crate::sample::{SampledLog, sample};
    #[pymodule_export]
    use crate::table::format_binary_label;
    #[pymodule_export]
    use crate::tiles::TileCoder;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
