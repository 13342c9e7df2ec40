//! The list of instantiations: every layout for each SIMD path, and the executors of the built-in rules.

use std::any::Any;

use fearless_simd::Simd;
use gtd_core::update::{SimdJob, SimdVector};
use gtd_core::{Algorithm, Gtd, Gtd2, Gtd2Mp, Rule, SimdPath};

use crate::batch::{Batch, GroupSetEntry};
use crate::executor::{FusedExecutor, RuleExecutor};
use crate::group_set::GroupSet;
use crate::layout::{ExecutorKind, InterleavedExecutor, LayoutKind, choose_lane_mode};
use crate::outcomes::OutcomeSource;
use crate::problem::ProblemTables;
use crate::state::{BatchOptions, GroupSpec, GroupState, LaneMode, LearnerSetting};
use crate::steps::Executor;
use crate::tables::Tables;
use crate::vector::Vector;

/// A rule with its type erased. Every [`Rule`] is one, at the cost of compiling five short loops for each path.
pub trait BatchFactory: Send + Sync {
    /// The executor of this `kind` for the vector type of `path`.
    ///
    /// Erasing that type keeps the layouts, which are generic over it, from being compiled again in the rule's crate.
    #[doc(hidden)]
    fn create_executor(&self, path: SimdPath, kind: ExecutorKind) -> Box<dyn Any>;
}

impl<R: Rule + Send + Sync + 'static> BatchFactory for R {
    fn create_executor(&self, path: SimdPath, kind: ExecutorKind) -> Box<dyn Any> {
        path.run(CreateExecutor(*self, kind))
    }
}

fn erase_separate<R: Rule + Send + 'static, V: Vector, const PER_RUN: bool, const TRACES: bool>(
    rule: R,
    zero: V,
) -> Box<dyn Any> {
    Box::new(Box::new(RuleExecutor::<R, V, PER_RUN, TRACES> { rule, zero }) as Box<dyn Executor<V>>)
}

fn erase_fused<R: Rule + Send + 'static, V: Vector, const ROW_LENGTH: usize>(
    rule: R,
    zero: V,
) -> Box<dyn Any> {
    Box::new(Box::new(FusedExecutor::<R, V, ROW_LENGTH> { rule, zero })
        as Box<dyn InterleavedExecutor<V>>)
}

/// The five loops that serve any rule.
fn create_general_executor<R: Rule + Send + 'static, V: Vector>(
    rule: R,
    zero: V,
    kind: ExecutorKind,
) -> Box<dyn Any> {
    match kind {
        ExecutorKind::Fused { .. } => erase_fused::<R, V, 0>(rule, zero),
        ExecutorKind::Separate(LaneMode::Runs) => erase_separate::<R, V, true, false>(rule, zero),
        ExecutorKind::Separate(LaneMode::Settings) => {
            erase_separate::<R, V, false, false>(rule, zero)
        }
        ExecutorKind::Separate(LaneMode::RunsWithTraces) => {
            erase_separate::<R, V, true, true>(rule, zero)
        }
        ExecutorKind::Separate(LaneMode::SettingsWithTraces) => {
            erase_separate::<R, V, false, true>(rule, zero)
        }
    }
}

/// The loops without traces of the rules that `verify` runs by default. x86's portable path has no fixed lengths.
fn create_specialised_executor<R: Rule + Send + 'static, V: Vector>(
    rule: R,
    zero: V,
    kind: ExecutorKind,
) -> Option<Box<dyn Any>> {
    macro_rules! has_fixed_lengths {
        () => {
            const { V::LANES > 2 || !cfg!(target_arch = "x86_64") }
        };
    }
    Some(match kind {
        ExecutorKind::Fused { row_length: 1 } if has_fixed_lengths!() => {
            erase_fused::<R, V, 1>(rule, zero)
        }
        ExecutorKind::Fused { row_length: 2 } if has_fixed_lengths!() => {
            erase_fused::<R, V, 2>(rule, zero)
        }
        ExecutorKind::Fused { row_length: 4 } if has_fixed_lengths!() => {
            erase_fused::<R, V, 4>(rule, zero)
        }
        ExecutorKind::Fused { .. } => erase_fused::<R, V, 0>(rule, zero),
        ExecutorKind::Separate(LaneMode::Runs) => erase_separate::<R, V, true, false>(rule, zero),
        ExecutorKind::Separate(LaneMode::Settings) => {
            erase_separate::<R, V, false, false>(rule, zero)
        }
        ExecutorKind::Separate(LaneMode::RunsWithTraces | LaneMode::SettingsWithTraces) => {
            return None;
        }
    })
}

pub(crate) fn create_builtin_executor<V: Vector>(
    algorithm: Algorithm,
    zero: V,
    kind: ExecutorKind,
) -> Box<dyn Any> {
    let specialised = match algorithm {
        Algorithm::Gtd => create_specialised_executor(Gtd, zero, kind),
        Algorithm::Gtd2 => create_specialised_executor(Gtd2, zero, kind),
        Algorithm::Gtd2Mp => create_specialised_executor(Gtd2Mp, zero, kind),
        _ => None,
    };
    specialised.unwrap_or_else(|| create_general_executor(algorithm, zero, kind))
}

struct CreateExecutor<R>(R, ExecutorKind);

impl<R: Rule + Send + 'static> SimdJob for CreateExecutor<R> {
    type Output = Box<dyn Any>;

    fn run<S: Simd>(self, simd: S) -> Box<dyn Any> {
        create_general_executor(self.0, SimdVector::splat(simd, 0.0), self.1)
    }
}

#[derive(Clone, Copy)]
struct BuiltinFactory(Algorithm);

impl SimdJob for CreateExecutor<BuiltinFactory> {
    type Output = Box<dyn Any>;

    fn run<S: Simd>(self, simd: S) -> Box<dyn Any> {
        create_builtin_executor(self.0.0, SimdVector::splat(simd, 0.0), self.1)
    }
}

impl BatchFactory for BuiltinFactory {
    fn create_executor(&self, path: SimdPath, kind: ExecutorKind) -> Box<dyn Any> {
        path.run(CreateExecutor(*self, kind))
    }
}

/// The factory of a built-in rule, whose loops are compiled in this crate.
#[inline(never)]
pub fn create_builtin_factory(algorithm: Algorithm) -> Box<dyn BatchFactory> {
    Box::new(BuiltinFactory(algorithm))
}

/// The learners of a batch.
pub(crate) struct BatchSpec<'a> {
    pub create_executor: &'a dyn Fn(ExecutorKind) -> Box<dyn Any>,
    pub options: BatchOptions,
    pub settings: &'a [LearnerSetting],
}

/// [`Tables`] without their vector type.
pub(crate) trait BatchBuilder: Send + Sync {
    fn get_lane_count(&self) -> usize;
    fn build_batch<'a>(
        &'a self,
        spec: &BatchSpec<'_>,
        source: Box<dyn OutcomeSource + 'a>,
    ) -> Batch<'a>;
}

impl<V: Vector> BatchBuilder for Tables<'_, V> {
    fn get_lane_count(&self) -> usize {
        V::LANES
    }

    fn build_batch<'a>(
        &'a self,
        spec: &BatchSpec<'_>,
        source: Box<dyn OutcomeSource + 'a>,
    ) -> Batch<'a> {
        let BatchSpec {
            create_executor,
            options,
            settings,
        } = *spec;
        let mode = choose_lane_mode(self, settings);
        let kind = LayoutKind::choose(self, mode);
        let shape = kind.choose_group_set_shape(self);
        let build_group_set = |specs: &[GroupSpec]| {
            let build_group =
                |spec| GroupState::new(spec, options, &self.problem.initial_theta, self.zero);
            let groups: Vec<_> = specs.iter().map(build_group).collect();
            let layout =
                kind.create_layout(self, &groups, mode, options.is_averaged, create_executor);
            GroupSetEntry {
                runner: Box::new(GroupSet::new(self, options, groups, layout)),
                learner_ranges: specs.iter().map(GroupSpec::get_learner_range).collect(),
            }
        };
        let specs = GroupSpec::partition(
            mode,
            settings,
            source.get_run_count(),
            shape.learners_per_group,
        );
        let group_sets = specs
            .chunks(shape.group_count)
            .map(build_group_set)
            .collect();
        Batch::new(
            source,
            group_sets,
            options.decay,
            self.problem.get_feature_count(),
            V::LANES,
        )
    }
}

/// A problem, prepared for one SIMD path.
pub struct Engine<'a> {
    path: SimdPath,
    tables: Box<dyn BatchBuilder + 'a>,
}

struct BuildTables<'a>(ProblemTables<'a>);

impl<'a> SimdJob for BuildTables<'a> {
    type Output = Box<dyn BatchBuilder + 'a>;

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        Box::new(Tables::new(self.0, SimdVector::splat(simd, 0.0)))
    }
}

impl<'a> Engine<'a> {
    /// Prepares `problem` for `path`.
    #[inline(never)]
    pub fn new(problem: ProblemTables<'a>, path: SimdPath) -> Self {
        Self {
            path,
            tables: path.run(BuildTables(problem)),
        }
    }

    /// The learners in one SIMD vector.
    pub fn get_lane_count(&self) -> usize {
        self.tables.get_lane_count()
    }

    /// Creates a learner for each of `settings` on each run of `source`.
    pub fn create_batch<'e>(
        &'e self,
        factory: &dyn BatchFactory,
        options: BatchOptions,
        settings: &[LearnerSetting],
        source: Box<dyn OutcomeSource + 'e>,
    ) -> Batch<'e> {
        let create_executor = &|kind| factory.create_executor(self.path, kind);
        self.tables.build_batch(
            &BatchSpec {
                create_executor,
                options,
                settings,
            },
            source,
        )
    }
}
