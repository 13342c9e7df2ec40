//! Reading a log: blocks are decoded on all threads, while the ones before are assembled in order.

use gtd_core::Rule;
use gtd_table::{Column, normalise};
use rayon::prelude::*;

use super::assemble::{Assembler, Assembly};
use super::decode::{DecodedRows, RowFault, decode_block};
use super::end_flags::{FlagCount, guess_role};
use super::episodes::{EpisodeFormat, EpisodeStatistics};
use super::features::FeatureSpace;
use super::log::Log;
use super::resolve::Resolver;
use super::rows::{Channel, TERMINATED, TRUNCATED};
use super::schema::{Schema, StateKind};
use super::sort::UnsortedLog;
use super::statistics::ScalarStatistics;
use crate::error::{Error, Location};
use crate::limits::{MAX_BASIS_FEATURES, MAX_LABELS};
use crate::options::{EpisodeEnd, Options};
use crate::progress::Progress;
use crate::reason::{Reason, Warning};
use crate::source::{PendingBlock, Source};

/// The blocks that are decoded at a time, for each thread.
const BLOCKS_PER_THREAD: usize = 4;

struct DecodedBlock {
    row_count: usize,
    lines: Option<Vec<u64>>,
    rows: Result<DecodedRows, RowFault>,
}

fn decode_pending_block(
    pending: Result<PendingBlock<'_>, Error>,
    schema: &Schema,
) -> Result<DecodedBlock, Error> {
    let block = pending?()?;
    Ok(DecodedBlock {
        row_count: block.get_row_count(),
        lines: block.get_lines().map(Vec::from),
        rows: decode_block(&*block, schema),
    })
}

/// The rows of a batch that keeps its features within a core's cache.
fn choose_batch_length(schema: &Schema, options: &Options) -> usize {
    let width = schema.feature_names.len();
    let expanded_width = options.basis.map_or(0, |basis| {
        basis.count_features(width).unwrap_or(MAX_BASIS_FEATURES)
    });
    ((1 << 15) / width.max(expanded_width).max(1)).clamp(64, 8192)
}

/// The stages that see blocks in order.
struct Reader<'a> {
    schema: &'a Schema,
    options: &'a Options,
    format: EpisodeFormat,
    resolver: Resolver<'a>,
    statistics: ScalarStatistics,
    flag_counts: Vec<FlagCount>,
    /// Whether each channel has next-state columns.
    has_next: Vec<bool>,
    /// It is made for the first row, which shows whether locations are lines.
    assembler: Option<Assembler>,
    row_count: u64,
}

impl Reader<'_> {
    fn make_assembler(&self, format: EpisodeFormat) -> Assembler {
        Assembler::new(
            format,
            self.schema.feature_names.len(),
            choose_batch_length(self.schema, self.options),
        )
    }

    fn add_block(&mut self, block: DecodedBlock) -> Result<(), Error> {
        if block.row_count == 0 {
            return Ok(());
        }
        self.format.make_location = if block.lines.is_some() {
            Location::Line
        } else {
            Location::Row
        };
        let locations = block
            .lines
            .unwrap_or_else(|| (self.row_count + 1..).take(block.row_count).collect());
        let resolve = |decoded: DecodedRows| {
            self.flag_counts
                .resize(decoded.flag_counts.len(), FlagCount::default());
            self.flag_counts
                .iter_mut()
                .zip(&decoded.flag_counts)
                .for_each(|(total, &count)| total.add(count));
            self.resolver.resolve(decoded)
        };
        let mut rows =
            block
                .rows
                .and_then(resolve)
                .map_err(|RowFault { row, column, fault }| {
                    let column = self.schema.header.get_original_names()[column.0].clone();
                    Error::Cell {
                        location: (self.format.make_location)(locations[row]),
                        column,
                        fault,
                    }
                })?;
        if self
            .resolver
            .states
            .get_count()
            .max(self.resolver.actions.pairs.len())
            > MAX_LABELS
        {
            return Err(Error::TooLarge {
                name: "distinct states, or pairs of a state and an action",
                maximum: MAX_LABELS,
            });
        }
        (rows.locations, self.has_next) = (
            locations,
            rows.channels.iter().map(Channel::has_next).collect(),
        );
        self.row_count += block.row_count as u64;
        self.statistics.add_rows(&rows.scalars);
        let mut assembler = self
            .assembler
            .take()
            .unwrap_or_else(|| self.make_assembler(self.format));
        assembler.add_rows(&rows)?;
        if let Some(basis) = self.options.basis {
            basis.count_features(
                assembler
                    .get_vector_statistics()
                    .list_varying_columns()
                    .count(),
            )?;
        }
        self.assembler = Some(assembler);
        Ok(())
    }

    fn read_source(
        &mut self,
        source: &mut dyn Source<'_>,
        progress: &dyn Progress,
    ) -> Result<Assembly, Error> {
        let (schema, group_length) = (
            self.schema,
            BLOCKS_PER_THREAD * rayon::current_num_threads().min(16),
        );
        let mut decode_group = || {
            let mut blocks = Vec::new();
            while blocks.len() < group_length
                && blocks.last().is_none_or(Result::is_ok)
                && let Some(block) = source.read_block().transpose()
            {
                blocks.push(block);
            }
            blocks
                .into_par_iter()
                .with_max_len(1)
                .map(|block| decode_pending_block(block, schema))
                .collect::<Vec<_>>()
        };
        let mut group = decode_group();
        while !group.is_empty() {
            let (previous_row_count, has_error) =
                (self.row_count, group.iter().any(Result::is_err));
            let add_group = || {
                group
                    .into_iter()
                    .try_for_each(|block| self.add_block(block?))
            };
            let result;
            (result, group) = rayon::join(add_group, || {
                if has_error {
                    Vec::new()
                } else {
                    decode_group()
                }
            });
            result?;
            progress.add_rows(self.row_count - previous_row_count);
            if progress.is_cancelled() {
                return Err(Error::Cancelled);
            }
        }
        self.assembler.take().ok_or(Error::NoRows)?.finish()
    }

    /// The rows of `assembly` in the order of episodes, and whether joining them into episodes took a choice.
    fn sort_rows(&mut self, assembly: &Assembly) -> Result<(Assembly, bool), Error> {
        let mut log = UnsortedLog::load(
            &assembly.spool,
            self.format.has_steps,
            self.has_next.clone(),
            self.schema.vectors.len(),
        )?;
        let is_ambiguous = !self.format.has_keys && log.infer_keys();
        self.format.has_keys = true;
        let mut assembler = self.make_assembler(self.format);
        log.replay_sorted(&mut assembler)?;
        Ok((assembler.finish()?, is_ambiguous))
    }

    /// Refuses a log in which it is unknown how episodes end.
    fn check_ends(&self, episodes: &EpisodeStatistics) -> Result<(), Error> {
        let (ends, both_count) = (
            &self.schema.ends,
            episodes.count_ends(TERMINATED | TRUNCATED),
        );
        ends.check_watched_flags(
            &self.flag_counts,
            self.row_count,
            episodes.count_ends(TERMINATED) + both_count,
        )?;
        let get_header = |column: Option<Column>| {
            Some(self.schema.header.get_original_names()[column?.0].clone())
        };
        // Gymnasium's own `terminated` may coincide with a time limit, and a `done`-like `truncated` always does.
        if let (Some(header), Some(truncated_header)) =
            (get_header(ends.terminated), get_header(ends.truncated))
            && !normalise(&header).contains("terminat")
            && guess_role(&normalise(&truncated_header)) != Some("done")
            && both_count > 0
            && episodes.count_ends(TRUNCATED) == 0
        {
            return Err(Error::TerminatedIncludesTruncated { header });
        }
        // The log may stop in the middle of its last episode.
        let episode_count = episodes.count_ends(0);
        if episode_count > 1
            && !self.format.is_bandit
            && !ends.knows_terminations()
            && self.options.episode_end.is_none()
        {
            return Err(Error::UnmarkedEnds { episode_count });
        }
        Ok(())
    }
}

/// Reads the whole of `source`, once.
pub fn read_log<'a>(
    source: &mut dyn Source<'_>,
    options: &'a Options,
    progress: &'a dyn Progress,
) -> Result<Log<'a>, Error> {
    let schema = Schema::new(source.get_header(), options)?;
    source.select_columns(&schema.list_read_columns())?;
    let format = EpisodeFormat {
        has_keys: schema.episode.is_some(),
        has_steps: schema.step.is_some(),
        is_bandit: options.gamma == 0.0,
        episode_end: options.episode_end,
        make_location: Location::Line,
    };
    let mut reader = Reader {
        schema: &schema,
        options,
        format,
        resolver: Resolver::new(&schema, options.get_candidates()),
        statistics: ScalarStatistics::new(schema.ratios.len()),
        flag_counts: Vec::new(),
        has_next: Vec::new(),
        assembler: None,
        row_count: 0,
    };
    let mut assembly = reader.read_source(source, progress)?;
    let (mut unsorted_spool, mut is_ambiguous, can_check_order) =
        (None, false, schema.can_check_order());
    if assembly.is_unsorted && (format.has_keys || can_check_order || format.is_bandit) {
        let sorted;
        (sorted, is_ambiguous) = reader.sort_rows(&assembly)?;
        // A learner without traces takes complete transitions in the order in which they were logged.
        let is_memoryless = options
            .online
            .as_ref()
            .is_some_and(|online| online.lambda == 0.0 && !online.algorithm.is_emphatic());
        let are_rows_complete = format.is_bandit
            || reader.has_next[0] && options.episode_end != Some(EpisodeEnd::Terminated);
        let unsorted = std::mem::replace(&mut assembly, sorted);
        unsorted_spool = (is_memoryless && are_rows_complete).then_some(unsorted.spool);
    }
    let Assembly {
        spool,
        mut episodes,
        vector_statistics,
        is_stored_sparse,
        ..
    } = assembly;
    reader.check_ends(&episodes)?;
    if let Some(error) = episodes.order_error.take() {
        return Err(error);
    }
    if episodes.start_count == 0 && !episodes.is_one_trajectory() {
        return Err(Error::NoStarts);
    }

    let (mut order, mut warnings) = (
        episodes.check_order(&reader.format, can_check_order),
        Vec::new(),
    );
    if let Some(location) = episodes.first_break.filter(|_| order.is_ok()) {
        warnings.push(Warning::Gaps {
            count: episodes.break_count,
            location,
        });
    }
    if is_ambiguous && !format.is_bandit {
        if schema.next_state.is_some() {
            warnings.push(Warning::InferredEpisodes);
        } else if reader
            .statistics
            .ratios
            .iter()
            .any(|ratios| ratios.bounds != [1.0; 2])
        {
            order = Err(Reason::AmbiguousEpisodes);
        }
    }
    if schema.kind == StateKind::Constant && !format.is_bandit && !schema.ignored_columns.is_empty()
    {
        warnings.push(Warning::NoStateColumn {
            ignored_columns: schema.ignored_columns.clone(),
        });
    }
    Ok(Log {
        options,
        progress,
        spool,
        unsorted_spool,
        kind: schema.kind,
        states: reader.resolver.states,
        actions: reader.resolver.actions,
        features: FeatureSpace::new(
            schema.feature_names.clone(),
            vector_statistics,
            is_stored_sparse,
            options,
        )?,
        has_action_features: schema.vectors.len() > 1,
        episodes,
        statistics: reader.statistics,
        order,
        is_order_checked: can_check_order
            || format.has_keys
            || format.has_steps
            || format.is_bandit,
        ignored_columns: schema.ignored_columns.clone(),
        warnings,
    })
}
