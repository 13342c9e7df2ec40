//! A log of the behaviour policy, as the CSV that `gtd-fit` reads.

use std::io::Write;

use serde::{Deserialize, Serialize};

use super::logging_error::LoggingError;
use crate::{Error, FeatureSpec, Problem, Step, Warning, limits};

/// How much to log. It stops at `episodes` or `steps`, whichever comes first.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Logging {
    /// The whole episodes to write.
    pub episodes: Option<u64>,
    /// The rows to write.
    pub steps: Option<u64>,
    /// The rows after which an episode is truncated.
    pub time_limit: Option<u64>,
    /// The seed of the random stream.
    pub seed: u64,
}

impl Logging {
    /// Rejects a log that is empty, too long or unbounded. Returns the warnings about a valid one.
    pub fn check(&self, problem: &Problem) -> Result<Vec<Warning>, Error> {
        for (name, length) in [
            ("episodes", self.episodes),
            ("steps", self.steps),
            ("time_limit", self.time_limit),
        ] {
            if length == Some(0) {
                Err(LoggingError::ZeroLength { name })?;
            }
            limits::STEPS.check(&[length.unwrap_or(0)])?;
        }
        if self.episodes.is_none() && self.steps.is_none() {
            Err(LoggingError::MissingLength)?;
        }
        if self.steps.is_none() && self.time_limit.is_none() && !problem.is_episodic() {
            Err(LoggingError::NotEpisodic {
                problem: problem.name().to_owned(),
            })?;
        }
        let spec = problem.get_spec();
        let warnings = [
            spec.state_weights
                .is_some()
                .then_some(Warning::StateWeightsIgnored),
            spec.estimated_rho
                .is_some()
                .then_some(Warning::EstimatedRatiosIgnored),
        ];
        Ok(warnings.into_iter().flatten().collect())
    }

    /// Writes the log, in many small pieces. A failed [`check`](Self::check) is an error here too.
    ///
    /// It stops at the first error from `out`, which is how a caller cancels it.
    pub fn write(&self, problem: &Problem, mut out: impl Write) -> std::io::Result<()> {
        self.check(problem).map_err(std::io::Error::other)?;
        // Tabular features are omitted, because the state labels determine them.
        let spec = problem.get_spec();
        let width = if spec.features == FeatureSpec::Tabular {
            0
        } else {
            problem.features()
        };
        let format_names = |prefix| {
            (0..width)
                .map(|j| format!(",{prefix}_{j}"))
                .collect::<String>()
        };
        let columns = "episode,state,action,next_state,reward,terminated,truncated,behaviour_prob,target_prob,rho";
        writeln!(
            out,
            "{columns}{}{}",
            format_names("phi"),
            format_names("next_phi")
        )?;

        // Formatting numbers is most of the work, so what repeats is formatted once.
        let (mut feature_cells, mut ratio_cells) = (
            vec![None; problem.states()],
            vec![None; problem.states() * spec.behaviour[0].len()],
        );
        let (mut steps, zeros) = (problem.trajectory(self.seed), ",0".repeat(width));
        let (mut episode, mut episode_length, mut row_count) = (0, 0, 0);
        while Some(episode) != self.episodes && Some(row_count) != self.steps {
            let Step {
                state,
                action,
                next,
                reward,
                rho,
            } = steps.next().expect("a trajectory is endless");
            (episode_length, row_count) = (episode_length + 1, row_count + 1);
            let (terminated, truncated) = (
                next.is_none(),
                next.is_some()
                    && (Some(episode_length) == self.time_limit || Some(row_count) == self.steps),
            );
            let ratio =
                ratio_cells[state * spec.behaviour[0].len() + action].get_or_insert_with(|| {
                    format!(
                        "{:?},{:?},{rho:?}",
                        spec.behaviour[state][action], spec.target[state][action]
                    )
                });
            // A terminated row names its own state as the next, as an empty cell would turn the column into floats.
            write!(
                out,
                "{episode},{state},{action},{},{reward:?},{terminated},{truncated},{ratio}",
                next.unwrap_or(state)
            )?;
            for state in [Some(state), next] {
                let format_features = |state: usize| {
                    problem.features_of(state)[..width]
                        .iter()
                        .map(|x| format!(",{x:?}"))
                        .collect::<String>()
                };
                out.write_all(
                    state
                        .map_or(&zeros, |state| {
                            feature_cells[state].get_or_insert_with(|| format_features(state))
                        })
                        .as_bytes(),
                )?;
            }
            out.write_all(b"\n")?;
            if terminated || truncated {
                (episode, episode_length) = (episode + 1, 0);
            }
            if truncated {
                steps.restart(self.seed, episode);
            }
        }
        Ok(())
    }
}
