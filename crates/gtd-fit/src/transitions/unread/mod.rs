//! Unread columns that would change the answer if they mean what they seem to. Each is refused until it is mapped,
//! or is left unread on purpose.

mod flags;
mod identifiers;
mod names;
mod positions;
mod selection;
mod survey;
mod weights;

pub use flags::list_done_remedies;
pub use names::{FlagRole, Name};
pub use selection::select_surveys;
pub use survey::{LogSummary, UnreadColumn, UnreadSurveys};
