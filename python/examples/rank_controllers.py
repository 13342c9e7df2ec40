"""Ranks three deterministic CartPole controllers from a log without probabilities, and checks them by rollouts."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

import gtd

GAMMA = 0.98
TIME_LIMIT = 400
COLUMNS = ("phi", "action", "reward", "next_phi", "terminated", "truncated")

Observations = NDArray[np.float64]
Controller = Callable[[Observations], NDArray[np.bool_]]


def follow_angle_and_spin(observations: Observations) -> NDArray[np.bool_]:
    return np.greater(observations @ [0.02, 0.06, 1, 0.5], 0)


def follow_angle(observations: Observations) -> NDArray[np.bool_]:
    return np.greater(observations[:, 2], 0)


def push_right(observations: Observations) -> NDArray[np.bool_]:
    return np.ones(len(observations), np.bool_)


def collect_log(controller: Controller, epsilon: float, episode_count: int, seed: int) -> dict[str, Any]:
    """Episodes of `controller`, which acts at random with probability `epsilon`."""
    env = gym.make("CartPole-v1", max_episode_steps=TIME_LIMIT)
    rng = np.random.default_rng(seed)
    rows = []
    for episode in range(episode_count):
        observation, _ = env.reset(seed=seed if episode == 0 else None)
        is_over = False
        while not is_over:
            action = int(rng.integers(2) if rng.random() < epsilon else controller(observation[None])[0])
            next_observation, reward, terminated, truncated, _ = env.step(action)
            rows.append((observation, action, reward, next_observation, terminated, truncated))
            observation = next_observation
            is_over = terminated or truncated
    return {name: np.array(column) for name, column in zip(COLUMNS, zip(*rows, strict=True), strict=True)}


def main() -> None:
    controllers = {controller.__name__: controller for controller in (push_right, follow_angle, follow_angle_and_spin)}
    log = collect_log(follow_angle_and_spin, epsilon=0.7, episode_count=500, seed=0)
    result = gtd.fit(log, gamma=GAMMA, markov=True, target_policy=list(controllers.values()))
    print(result, end="\n\n")

    rollout_values = []
    for policy in result.policies or []:
        rollouts = collect_log(controllers[policy.name], epsilon=0, episode_count=100, seed=1)
        rewards = {name: rollouts[name] for name in ("reward", "terminated", "truncated")}
        rollout_value = gtd.fit(rewards, gamma=GAMMA, on_policy=True).mean_return
        assert policy.interval is not None and rollout_value is not None
        print(f"{policy.name}: {policy.value:.1f} from the log, {rollout_value:.1f} from rollouts")
        assert policy.interval[0] <= rollout_value <= policy.interval[1]
        rollout_values.append(rollout_value)
    assert rollout_values == sorted(rollout_values, reverse=True)


if __name__ == "__main__":
    main()
