"""A finite MDP with features and two policies."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import densify
from ._gymnasium import list_table_transitions
from ._keywords import PathLike, convert_keywords
from ._native import Model
from ._transitions import Layout, list_transitions


class SparseMatrix(Protocol):
    """A SciPy sparse matrix or array."""

    def tocoo(self) -> Any: ...


Matrix: TypeAlias = ArrayLike | SparseMatrix


class Problem:
    """A finite MDP with features, a behaviour policy and a target policy. Any matrix may be a SciPy sparse one.

    Args:
        transitions: The probabilities, in one of these forms:
            an array P[state, action, next], or P[action, state, next] if `layout` says so;
            a list with a sparse matrix [state, next] for each action;
            one sparse matrix whose row `state * action_count + action` has the probability of each next state;
            a list of dicts, as in a problem file.
        behaviour: The behaviour policy's probabilities [state, action].
        target: The target policy's, likewise.
        gamma: The discount.
        layout: The order of the axes of `transitions`: "state,action,next", or "action,state,next" as in MDP
            toolboxes. With as many actions as states, the shape cannot show a wrong order. The default is the first,
            or the second for a list of sparse matrices.
        rewards: The reward of each [state], of each [state, action], or of each transition in `layout`; 0 by default.
        terminated: Likewise, whether the transition ends the episode.
        features: A row for each state, or "tabular".
        start: The start distribution; uniform by default.
        state_weights: The distribution of sampled states; by default the behaviour policy's long-run one.
        initial_theta: The learners' first weights; zero by default.
        estimated_rho: The ratios [state, action] that learners get in place of target / behaviour.
        name: What tables call it.

    Raises:
        ValueError: The problem is invalid.

    Example:
        >>> policy = [[1.0], [1.0]]
        >>> transitions = np.full((2, 1, 2), 0.5)
        >>> coin = gtd.Problem(transitions=transitions, rewards=[0, 1], behaviour=policy, target=policy, gamma=0.5)
        >>> gtd.describe(coin).value.round(6)
        array([0.5, 1.5])
    """

    def __init__(
        self,
        *,
        transitions: Matrix | Sequence[SparseMatrix] | Sequence[Mapping[str, Any]],
        behaviour: Matrix,
        target: Matrix,
        gamma: float,
        layout: Layout | None = None,
        rewards: Matrix | Sequence[SparseMatrix] | None = None,
        terminated: Matrix | Sequence[SparseMatrix] | None = None,
        features: Matrix | Literal["tabular"] = "tabular",
        start: ArrayLike | None = None,
        state_weights: ArrayLike | None = None,
        initial_theta: ArrayLike | None = None,
        estimated_rho: Matrix | None = None,
        name: str = "problem",
    ) -> None:
        if not isinstance(transitions, Sequence) or not all(isinstance(item, Mapping) for item in transitions):
            transitions = list_transitions(transitions, rewards, terminated, layout)
        elif rewards is not None or terminated is not None:
            raise ValueError("rewards and terminated apply to an array of transitions; a dict has its own keys")
        fields = {
            "name": name,
            "gamma": gamma,
            "features": densify(features),
            "behaviour": densify(behaviour),
            "target": densify(target),
            "start": start,
            "state_weights": state_weights,
            "initial_theta": initial_theta,
            "estimated_rho": densify(estimated_rho),
        }
        self._model = Model.from_fields(convert_keywords(fields) | {"transitions": transitions})

    @classmethod
    def from_gymnasium(
        cls,
        env: Any,
        *,
        behaviour: Matrix,
        target: Matrix,
        gamma: float,
        features: Matrix | Literal["tabular"] = "tabular",
        start: ArrayLike | None = None,
        state_weights: ArrayLike | None = None,
        initial_theta: ArrayLike | None = None,
        estimated_rho: Matrix | None = None,
        name: str | None = None,
    ) -> Self:
        """The problem in an environment's table `P`, such as FrozenLake's, with its start distribution and its name.

        A policy may be one row of action probabilities for every state. A time limit is not part of the problem.
        The keywords are the constructor's.

        Raises:
            ValueError: `env` has no table, or does not follow it, as under a wrapper that changes rewards.

        Example:
            >>> import gymnasium
            >>> env = gymnasium.make("FrozenLake-v1")
            >>> lake = gtd.Problem.from_gymnasium(env, behaviour=[0.25] * 4, target=[0.1, 0.4, 0.4, 0.1], gamma=0.9)
            >>> round(gtd.describe(lake).start_value, 4)
            0.0101
        """
        transitions = list_table_transitions(env)

        def expand_policy(policy: Any) -> Any:
            policy = densify(policy)
            return np.tile(policy, (len(env.unwrapped.P), 1)) if np.ndim(policy) == 1 else policy

        return cls(
            transitions=transitions,
            behaviour=expand_policy(behaviour),
            target=expand_policy(target),
            gamma=gamma,
            features=features,
            start=getattr(env.unwrapped, "initial_state_distrib", None) if start is None else start,
            state_weights=state_weights,
            initial_theta=initial_theta,
            estimated_rho=estimated_rho,
            name=name or (env.spec.id if env.spec else "problem"),
        )

    def to_dict(self) -> dict[str, Any]:
        """The fields of its problem file. `json.dump` writes one that the command line reads."""
        fields: dict[str, Any] = json.loads(self._model.export_json())
        return fields

    def __getstate__(self) -> dict[str, Any]:
        return self.to_dict()

    def __setstate__(self, fields: dict[str, Any]) -> None:
        self._model = Model.from_fields(fields)


def get_source(problem: PathLike) -> str:
    """The text of a built-in name or a path."""
    if not isinstance(problem, str | os.PathLike):
        raise ValueError(f"problem must be a Problem, a built-in name or a path, got {type(problem).__name__}")
    return os.fspath(problem)


def load_model(problem: Problem | PathLike) -> Model:
    """The model of a `Problem`, a built-in name or a path."""
    return problem._model if isinstance(problem, Problem) else Model.load(get_source(problem))
