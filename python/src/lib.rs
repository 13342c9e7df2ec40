//! The module `gtd._native`. It only converts: every default and every check is a library's.

mod arrow;
mod call;
mod experiments;
mod fit;
mod fit_keywords;
mod learner;
mod report;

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
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
