"""Ranks three policies for FrozenLake from one log of a fourth, and checks the ranking against rollouts."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

import gtd

GAMMA, TIME_LIMIT = 0.95, 100
BEST_ACTIONS = [0, 3, 3, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0]
COLUMNS = ("step", "state", "action", "next_state", "reward", "terminated", "truncated", "behaviour_prob")


def make_epsilon_greedy(epsilon: float) -> NDArray[np.float64]:
    return epsilon / 4 + (1 - epsilon) * np.eye(4)[BEST_ACTIONS]


def generate_rows(policy: NDArray[np.float64], episode_count: int, seed: int) -> Iterator[tuple[Any, ...]]:
    env, rng = gym.make("FrozenLake-v1", max_episode_steps=TIME_LIMIT), np.random.default_rng(seed)
    thresholds = policy.cumsum(axis=1)[:, :-1]
    for episode in range(episode_count):
        state, _ = env.reset(seed=seed if episode == 0 else None)
        for step in range(TIME_LIMIT):
            action = int(thresholds[state].searchsorted(rng.random()))
            next_state, reward, terminated, truncated, _ = env.step(action)
            yield step, state, action, next_state, reward, terminated, truncated, policy[state, action]
            if terminated:
                break
            state = next_state


def collect_log(policy: NDArray[np.float64], episode_count: int, seed: int) -> dict[str, Any]:
    columns = zip(*generate_rows(policy, episode_count, seed), strict=True)
    return {name: np.array(column) for name, column in zip(COLUMNS, columns, strict=True)}


def main() -> None:
    candidates = {f"epsilon {epsilon}": make_epsilon_greedy(epsilon) for epsilon in (0.7, 0.05, 0.3)}
    log = collect_log(make_epsilon_greedy(0.4), 6000, seed=0)
    result = gtd.fit(log, gamma=GAMMA, horizon=TIME_LIMIT, markov=True, target_policy=list(candidates.items()))
    print(result, end="\n\n")

    assert result.policies is not None
    rollout_values = []
    for seed, policy in enumerate(result.policies, start=1):
        # An on-policy fit is the rollouts' mean return, with its standard error.
        rollouts = collect_log(candidates[policy.name], 3000, seed)
        rewards = {name: rollouts[name] for name in ("reward", "terminated", "truncated")}
        truth = gtd.fit(rewards, gamma=GAMMA, horizon=TIME_LIMIT, on_policy=True)
        assert policy.value is not None and policy.standard_error is not None, policy.reason
        assert truth.mean_return is not None and truth.standard_error is not None
        print(f"{policy.name}: {policy.value:.4f} from the log, {truth.mean_return:.4f} from rollouts")
        assert abs(policy.value - truth.mean_return) < 3 * np.hypot(policy.standard_error, truth.standard_error)
        rollout_values.append(truth.mean_return)
    assert rollout_values == sorted(rollout_values, reverse=True)


if __name__ == "__main__":
    main()
