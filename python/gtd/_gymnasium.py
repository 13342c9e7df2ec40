"""The transition table of a Gymnasium environment, with checks that it describes that environment."""

from __future__ import annotations

import copy
from collections import Counter
from typing import Any

# Gymnasium's wrappers that override `step`, and change neither rewards nor transitions. A problem has no time limit.
_TRANSPARENT_WRAPPERS = frozenset(
    {
        "HumanRendering",
        "ObservationWrapper",
        "OrderEnforcing",
        "PassiveEnvChecker",
        "RecordEpisodeStatistics",
        "RecordVideo",
        "RenderCollection",
        "TimeLimit",
        "Wrapper",
    }
)

# The number of steps that are compared with the table.
_CHECKED_STEP_COUNT = 2000


def _check_wrappers(env: Any) -> None:
    while env is not env.unwrapped:
        owner = next(cls for cls in type(env).__mro__ if "step" in vars(cls))
        if not owner.__module__.startswith("gymnasium.") or owner.__name__ not in _TRANSPARENT_WRAPPERS:
            raise ValueError(
                f"env has the wrapper {type(env).__name__}, which may change rewards or transitions that the table P "
                "does not show; pass env.unwrapped for the environment without it"
            )
        env = env.env


def _check_steps(env: Any) -> None:
    """Refuses an unwrapped environment whose `step` gives an outcome that its table lacks."""
    env = copy.copy(env)
    env.render_mode = None
    attempt_counts: Counter[tuple[int, int]] = Counter()
    state, _ = env.reset(seed=0)
    for _ in range(_CHECKED_STEP_COUNT):
        if not hasattr(state, "__index__") or int(state) not in env.P:
            return
        state = int(state)
        # Taking the least tried action reaches far more of the table than random actions do.
        _, action = min((attempt_counts[state, action], action) for action in env.P[state])
        attempt_counts[state, action] += 1
        next_state, reward, terminated, truncated, _ = env.step(action)
        outcome = (next_state, reward, terminated)
        if outcome not in [tuple(listed[1:]) for listed in env.P[state][action] if listed[0] > 0]:
            raise ValueError(
                f"the table P does not describe env: action {action} in state {state} gave the next state, reward and "
                f"termination {outcome}, which P does not list"
            )
        state = env.reset()[0] if terminated or truncated else next_state


def list_table_transitions(env: Any) -> list[dict[str, Any]]:
    """The transitions in `env.unwrapped.P`, as a problem file lists them."""
    table = getattr(env.unwrapped, "P", None)
    if table is None:
        raise ValueError(f"env must have a transition table P, and {env.unwrapped} has none")
    _check_wrappers(env)
    # Taxi's passenger changes its destination too rarely for `_check_steps` to be sure to see it.
    if getattr(env.unwrapped, "fickle_passenger", False):
        raise ValueError("the table P does not describe env, as it omits fickle_passenger; set that to False")
    _check_steps(env.unwrapped)
    return [
        {
            "state": int(state),
            "action": int(action),
            "probability": float(probability),
            "next": int(next_state),
            "reward": float(reward),
            "terminated": bool(terminated),
        }
        for state, actions in table.items()
        for action, outcomes in actions.items()
        for probability, next_state, reward, terminated in outcomes
    ]
