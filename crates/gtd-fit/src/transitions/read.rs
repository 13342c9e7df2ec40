//! Reading a log: blocks are decoded on all threads, while the ones before are assembled in order.

use gtd_core::Rule;
use rayon::prelude::*;

use super::assemble::{Assembler, Assembly};
use super::decode::{DecodedRows, RowFault, decode_block};
use super::episodes::{EpisodeFormat, EpisodeStatistics};
use super::features::FeatureSpace;
use super::grouping::Grouper;
use super::log::{BLOCK_COUNT, Log};
use super::reorder::LoadedLog;
use super::resolve::Resolver;
use super::rows::Channel;
use super::schema::{Schema, StateKind};
use super::spool::Spool;
use super::statistics::ScalarStatistics;
use super::steps::StepSurvey;
use super::unread::{LogSummary, UnreadColumn, UnreadSurveys, select_surveys};
use super::validate::{check_episodes, has_known_episodes};
use crate::error::{Error, Location};
use crate::limits::{MAX_BASIS_FEATURES, MAX_LABELS};
use crate::options::{EpisodeEnd, Options};
use crate::progress::Progress;
use crate::reason::Warning;
use crate::result::Units;
use crate::source::{PendingBlock, Source};
use crate::thresholds::{MAX_BREAK_SHARE, MAX_UNMARKED_BREAKS_PER_EPISODE};

/// The blocks that are decoded at a time, for each thread.
const BLOCKS_PER_THREAD: usize = 4;

struct DecodedBlock {
    /// With any padding, as `lines` is.
    row_count: usize,
    lines: Option<Vec<u64>>,
    rows: Result<DecodedRows, RowFault>,
}

fn decode_pending_block(
    pending: Result<PendingBlock<'_>, Error>,
    schema: &Schema,
    unread_columns: &[UnreadColumn],
) -> Result<DecodedBlock, Error> {
    let block = pending?()?;
    Ok(DecodedBlock {
        row_count: block.get_row_count(),
        lines: block.get_lines().map(Vec::from),
        rows: decode_block(&*block, schema, unread_columns),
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
    grouper: Grouper<'a>,
    resolver: Resolver<'a>,
    statistics: ScalarStatistics,
    steps: StepSurvey,
    unread: UnreadSurveys<'a>,
    /// Whether each channel has next-state columns.
    has_next: Vec<bool>,
    /// It is made for the first block, which shows whether locations are lines, and the steps' likely scale.
    assembler: Option<Assembler>,
    source_row_count: u64,
    /// The rows as they were given, if they have been sorted and an online learner is to follow their first order.
    unsorted_spool: Option<Spool>,
    has_inferred_episodes: bool,
}

impl Reader<'_> {
    fn make_assembler(&self) -> Assembler {
        Assembler::new(
            self.format,
            self.schema.feature_names.len(),
            choose_batch_length(self.schema, self.options),
        )
    }

    fn locate_fault(&self, RowFault { row, column, fault }: RowFault, locations: &[u64]) -> Error {
        let column = self.schema.header.get_original_names()[column.0].clone();
        Error::Cell {
            location: (self.format.make_location)(locations[row]),
            column,
            fault,
        }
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
        let mut locations = block.lines.unwrap_or_else(|| {
            (self.source_row_count + 1..)
                .take(block.row_count)
                .collect()
        });
        self.source_row_count += block.row_count as u64;
        let mut decoded = block
            .rows
            .map_err(|fault| self.locate_fault(fault, &locations))?;
        if let Some(kept_rows) = &decoded.kept_rows {
            locations = kept_rows.iter().map(|&row| locations[row]).collect();
        }
        let unread_cells = std::mem::take(&mut decoded.unread_cells);
        self.grouper
            .group_rows(&mut decoded, block.row_count)
            .map_err(|fault| self.locate_fault(fault, &locations))?;
        if locations.is_empty() {
            return Ok(());
        }
        self.resolver.evaluate_functions(&mut decoded)?;
        let mut rows = self
            .resolver
            .resolve(decoded)
            .map_err(|fault| self.locate_fault(fault, &locations))?;
        self.resolver
            .cell_writer
            .check_action_count(&self.resolver.actions.labels)?;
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
        rows.locations = locations;
        self.statistics.add_rows(&rows.scalars);
        self.steps.add_rows(rows.list_stepped_rows());
        self.unread.add_rows(&rows, &unread_cells);
        if !self.schema.keeps_probabilities {
            rows.scalars.behaviour_probabilities.clear();
        }
        if self.assembler.is_none() {
            self.has_next = rows.channels.iter().map(Channel::has_next).collect();
            self.format.step_scale = (!rows.steps.is_empty()).then(|| self.steps.get_scale());
        }
        let mut assembler = self
            .assembler
            .take()
            .unwrap_or_else(|| self.make_assembler());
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
        unread_columns: &[UnreadColumn],
        progress: &dyn Progress,
    ) -> Result<Assembly, Error> {
        let schema = self.schema;
        let group_length = BLOCKS_PER_THREAD * rayon::current_num_threads().min(16);
        let mut decode_group = || {
            let mut blocks = Vec::new();
            while blocks.len() < group_length
                && blocks.last().is_none_or(Result::is_ok)
                && let Some(block) = source.read_block().transpose()
            {
                blocks.push(block);
            }
            let blocks = blocks.into_par_iter().with_max_len(1);
            blocks
                .map(|block| decode_pending_block(block, schema, unread_columns))
                .collect::<Vec<_>>()
        };
        let mut group = decode_group();
        while !group.is_empty() {
            let previous_row_count = self.source_row_count;
            let has_error = group.iter().any(Result::is_err);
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
            progress.add_rows(self.source_row_count - previous_row_count);
            if progress.is_cancelled() {
                return Err(Error::Cancelled);
            }
        }
        let no_rows = if self.source_row_count > 0 {
            Error::OnlyPadding
        } else {
            Error::NoRows
        };
        self.assembler.take().ok_or(no_rows)?.finish()
    }

    /// Links the rows of `assembly` again, after `arrange` has put them in order.
    fn reassemble(
        &mut self,
        assembly: &Assembly,
        arrange: impl FnOnce(&mut Self, &mut LoadedLog),
    ) -> Result<Assembly, Error> {
        let mut log = LoadedLog::load(
            &assembly.spool,
            self.has_next.clone(),
            self.schema.vectors.len(),
        )?;
        arrange(self, &mut log);
        self.format.step_scale = self.format.step_scale.map(|_| log.find_step_scale());
        let mut assembler = self.make_assembler();
        log.replay_rows(&mut assembler)?;
        assembler.finish()
    }

    /// Whether the rows have no episode labels and do not follow their steps, but next states could link them.
    fn needs_inferred_episodes(&self, episodes: &EpisodeStatistics) -> bool {
        let max_unmarked_breaks = MAX_UNMARKED_BREAKS_PER_EPISODE * episodes.start_count as f64;
        let has_common_breaks = episodes.break_count as f64
            > MAX_BREAK_SHARE * episodes.row_count as f64
            || episodes.unmarked_break_count as f64 > max_unmarked_breaks;
        let can_link = self.schema.step.is_some() && self.schema.can_check_order();
        !self.format.has_keys && can_link && has_common_breaks
    }

    /// The rows in the order of episodes, linked by the whole log's scale of steps.
    fn order_rows(&mut self, mut assembly: Assembly) -> Result<Assembly, Error> {
        if self.format.is_bandit {
            return Ok(assembly);
        }
        let has_wrong_scale = self
            .format
            .step_scale
            .is_some_and(|scale| !scale.is_equivalent(&self.steps.get_scale()));
        if has_wrong_scale && !assembly.is_unsorted {
            assembly = self.reassemble(&assembly, |_, _| {})?;
        }
        if !assembly.is_unsorted && !self.needs_inferred_episodes(&assembly.episodes) {
            return Ok(assembly);
        }
        let sorted = self.reassemble(&assembly, |reader, log| {
            reader.has_inferred_episodes = !reader.format.has_keys && log.infer_keys();
            reader.format.has_keys = true;
            log.sort_rows();
        })?;
        // A learner without traces takes complete transitions in the order in which they were logged.
        let online = self.options.online.as_ref();
        let is_memoryless =
            online.is_some_and(|online| online.lambda == 0.0 && !online.algorithm.is_emphatic());
        let are_rows_complete =
            self.has_next[0] && self.options.episode_end != Some(EpisodeEnd::Terminated);
        self.unsorted_spool = (is_memoryless && are_rows_complete).then_some(assembly.spool);
        Ok(sorted)
    }

    /// What is independent, and how many of those there are.
    fn find_units(&self, episodes: &EpisodeStatistics) -> (Units, u64) {
        let cluster_count = self.grouper.clusters.get_count() as u64;
        let is_one_trajectory = episodes.is_one_trajectory();
        match (self.format.is_bandit, self.format.has_clusters) {
            (true, _) if self.schema.has_cluster_column => (Units::Clusters, cluster_count),
            (true, _) if is_one_trajectory => match self.statistics.counts.as_slice() {
                [] => (Units::Rows, episodes.row_count),
                counts => (Units::Rows, counts.iter().sum::<f64>() as u64),
            },
            (true, true) => (Units::Episodes, cluster_count),
            (false, _) if is_one_trajectory => (Units::Blocks, BLOCK_COUNT),
            (false, true) => (Units::Clusters, cluster_count),
            (_, false) => (Units::Episodes, episodes.episode_count),
        }
    }

    fn list_warnings(&self) -> Vec<Warning> {
        let ignored_columns = self.schema.list_unexplained_headers();
        let lacks_state = self.schema.kind == StateKind::Constant && !self.format.is_bandit;
        let has_warning = lacks_state && (self.options.markov || !ignored_columns.is_empty());
        has_warning
            .then_some(Warning::NoStateColumn { ignored_columns })
            .into_iter()
            .collect()
    }
}

/// Reads the whole of `source`, once.
pub fn read_log<'a>(
    source: &mut dyn Source<'_>,
    options: &'a Options,
    progress: &'a dyn Progress,
) -> Result<Log<'a>, Error> {
    let schema = Schema::new(source.get_header(), options)?;
    let selected = select_surveys(&schema, options);
    let mut columns = schema.list_read_columns();
    columns.extend(selected.columns.iter().map(|unread| unread.column));
    columns.sort_unstable();
    columns.dedup();
    source.select_columns(&columns)?;
    let mut reader = Reader {
        schema: &schema,
        options,
        format: EpisodeFormat {
            has_keys: schema.episode.is_some() || schema.derives_episodes(),
            has_clusters: schema.cluster.is_some(),
            has_positions: schema.has_positions(),
            step_scale: None,
            is_bandit: schema.is_bandit(),
            episode_end: options.episode_end,
            make_location: Location::Line,
        },
        grouper: Grouper::new(&schema),
        resolver: Resolver::new(&schema, options.get_candidates()),
        statistics: ScalarStatistics::new(schema.ratios.len()),
        steps: StepSurvey::new(),
        unread: UnreadSurveys::new(&selected.columns, selected.surveys),
        has_next: Vec::new(),
        assembler: None,
        source_row_count: 0,
        unsorted_spool: None,
        has_inferred_episodes: false,
    };
    let assembly = reader.read_source(source, &selected.columns, progress)?;
    let Assembly {
        spool,
        mut episodes,
        vector_statistics,
        is_stored_sparse,
        ..
    } = reader.order_rows(assembly)?;
    let (units, unit_count) = reader.find_units(&episodes);
    reader.unread.check_columns(&LogSummary {
        row_count: episodes.row_count,
        unit_count: if units == Units::Blocks {
            1
        } else {
            unit_count
        },
        has_known_episodes: has_known_episodes(&schema, options),
    })?;
    check_episodes(&schema, options, &episodes)?;
    reader.grouper.check_padding()?;
    if let Some(error) = episodes.order_error.take() {
        return Err(error);
    }
    // The tabular model makes up for censoring within each state.
    let needs_censoring_weights = schema.kind == StateKind::Features || options.online.is_some();
    Ok(Log {
        options,
        progress,
        spool,
        warnings: reader.list_warnings(),
        unsorted_spool: reader.unsorted_spool,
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
        censoring_weights: if needs_censoring_weights {
            episodes.censoring.compute_weights(false)
        } else {
            Vec::new()
        },
        episodes,
        statistics: reader.statistics,
        units,
        unit_count,
        effective_cluster_count: reader.grouper.count_effective_clusters(),
        has_inferred_episodes: reader.has_inferred_episodes,
        has_label_links: schema.has_label_links,
        action_layout: reader.resolver.cell_writer.layout,
        has_state_labels: schema.state.is_some(),
        is_order_checked: schema.can_check_order()
            || schema.episode.or(schema.step).is_some()
            || schema.is_bandit(),
        ignored_columns: schema.ignored_columns.clone(),
    })
}
