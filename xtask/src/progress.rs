//! Progress bars on standard error. They show only on a terminal, and vanish when done.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

fn create_bar(length: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template)
        .expect("the templates are valid")
        .progress_chars("=> ");
    ProgressBar::new(length)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}

pub struct RowProgress(ProgressBar);

impl RowProgress {
    pub fn new() -> Self {
        Self(create_bar(0, "{human_pos} rows read, in {elapsed}"))
    }
}

impl gtd_fit::Progress for RowProgress {
    fn add_rows(&self, row_count: u64) {
        self.0.inc(row_count);
    }
}

pub struct UpdateProgress(ProgressBar);

impl UpdateProgress {
    pub fn new() -> Self {
        Self(create_bar(
            0,
            "learning [{bar:40}] {percent}% of {human_len} updates, {eta} left",
        ))
    }
}

impl gtd_sim::Progress for UpdateProgress {
    fn expect(&self, updates: u64) {
        self.0.inc_length(updates);
    }

    fn advance(&self, updates: u64) {
        self.0.inc(updates);
    }
}

/// The searches of `bound`.
pub struct SearchProgress(ProgressBar);

impl SearchProgress {
    pub fn new() -> Self {
        Self(create_bar(0, "{spinner} {elapsed} {msg}"))
    }
}

impl gtd_sim::Progress for SearchProgress {
    fn expect(&self, _updates: u64) {
        self.0.set_message("simulating runs");
    }

    fn report_step_size(&self, alpha: f64) {
        let alpha = gtd_cli::render::format::format_exact(alpha);
        self.0
            .set_message(format!("computing the moments at step size {alpha}"));
    }
}
