//! Refusing a log whose episodes would have to be guessed.

use gtd_table::Column;

use super::episodes::EpisodeStatistics;
use super::rows::{TERMINATED, TRUNCATED};
use super::schema::Schema;
use super::unread::{FlagRole, Name};
use crate::error::Error;
use crate::options::Options;
use crate::thresholds::MAX_CHANCE_COINCIDENCES;

/// Whether the columns show where episodes end, or the user has said that none does.
pub fn has_known_episodes(schema: &Schema, options: &Options) -> bool {
    schema.is_bandit()
        || schema.has_episode_marks()
        || schema.can_check_order()
        || options.continuing
}

pub fn check_episodes(
    schema: &Schema,
    options: &Options,
    episodes: &EpisodeStatistics,
) -> Result<(), Error> {
    if schema.is_bandit() {
        return Ok(());
    }
    if options.episode_end.is_some() && !schema.has_episode_marks() {
        return Err(Error::NoEpisodesToEnd);
    }
    // A step that never restarts may only number the rows.
    let has_only_steps =
        !(schema.ends.has_flag_column() || schema.episode.is_some() || schema.can_check_order());
    let is_unmarked = has_only_steps && episodes.is_one_trajectory() && !options.continuing;
    if is_unmarked || !has_known_episodes(schema, options) {
        return Err(Error::NoEpisodes {
            unread_headers: schema.list_unexplained_headers(),
        });
    }
    if options.continuing && !episodes.is_one_trajectory() {
        return Err(Error::NotContinuing {
            episode_count: episodes.episode_count,
        });
    }
    check_time_limits(schema, episodes)?;
    // The log may stop in the middle of its last episode.
    let episode_count = episodes.count_ends(0);
    if episode_count > 1 && !schema.ends.has_termination_column() && options.episode_end.is_none() {
        return Err(Error::UnmarkedEnds { episode_count });
    }
    Ok(())
}

/// Refuses a column of terminations that is set at every time limit too.
fn check_time_limits(schema: &Schema, episodes: &EpisodeStatistics) -> Result<(), Error> {
    let ends = &schema.ends;
    let get_header = |column: Option<Column>| column.map(|column| schema.get_header(column));
    let (Some(header), Some(truncated_header)) = (
        get_header(ends.terminated.or(ends.continues)),
        get_header(ends.truncated),
    ) else {
        return Ok(());
    };
    // Gymnasium's own `terminated` may coincide with a time limit, and a `done`-like `truncated` always does.
    let is_chance = header.contains("terminat")
        && episodes.count_ends(TERMINATED | TRUNCATED) <= MAX_CHANCE_COINCIDENCES;
    let may_coincide =
        is_chance || Name(&truncated_header).guess_flag_role() == Some(FlagRole::Done);
    let always_coincides =
        episodes.count_ends(TERMINATED | TRUNCATED) > 0 && episodes.count_ends(TRUNCATED) == 0;
    if always_coincides && !may_coincide {
        return Err(Error::TerminatedIncludesTruncated {
            header,
            is_inverse: ends.terminated.is_none(),
        });
    }
    Ok(())
}
