//! Changes to the options that would resolve an error. A front end renders them in its own syntax.

/// One option and its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Setting {
    /// An entry of [`Options::columns`](crate::Options::columns). An empty `header` leaves the column unread.
    Column {
        /// The standard name.
        name: String,
        /// The log's own name.
        header: String,
    },
    /// An option that is switched on, such as `on_policy`.
    Switch(&'static str),
    /// An option's name and one of its named values, such as `episode_end` and `truncated`.
    Choice(&'static str, &'static str),
    /// An option's name, and a placeholder for a value that the user must supply.
    Placeholder(&'static str, &'static str),
}

/// Settings that resolve an error when they are applied together.
pub type Remedy = Vec<Setting>;

impl Setting {
    pub(crate) fn map_column(name: &str, header: &str) -> Self {
        Self::Column {
            name: name.into(),
            header: header.into(),
        }
    }
}
