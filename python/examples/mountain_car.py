"""Shows on MountainCar how a basis narrows the interval, and checks each interval against rollouts."""

import warnings
from typing import Any

import gymnasium as gym
import numpy as np

import gtd

GAMMA, TIME_LIMIT = 0.99, 1000
BEHAVIOUR_EPSILON, TARGET_EPSILON = 0.3, 0.2
COLUMNS = ("phi", "next_phi", "reward", "terminated", "truncated", "behaviour_prob", "target_prob")


def collect_log(epsilon: float, episode_count: int, seed: int) -> dict[str, Any]:
    """Episodes of a policy that accelerates along its velocity, and acts at random with probability `epsilon`."""
    env, rng, rows = gym.make("MountainCar-v0", max_episode_steps=TIME_LIMIT), np.random.default_rng(seed), []
    for episode in range(episode_count):
        (state, _), terminated, truncated = env.reset(seed=seed if episode == 0 else None), False, False
        while not (terminated or truncated):
            greedy_action = 2 if state[1] >= 0 else 0
            action = int(rng.integers(3)) if rng.random() < epsilon else greedy_action
            next_state, reward, terminated, truncated, _ = env.step(action)
            probabilities = (each / 3 + (1 - each) * (action == greedy_action) for each in (epsilon, TARGET_EPSILON))
            rows.append((state, next_state, reward, terminated, truncated, *probabilities))
            state = next_state
    return {name: np.array(column) for name, column in zip(COLUMNS, zip(*rows, strict=True), strict=True)}


def main() -> None:
    warnings.filterwarnings("ignore", "the features approximate")
    log, rollouts = collect_log(BEHAVIOUR_EPSILON, 2000, seed=0), collect_log(TARGET_EPSILON, 2000, seed=1)
    truth = gtd.fit(rollouts, gamma=GAMMA)
    assert truth.value is not None and truth.standard_error is not None, truth.reason
    print(f"rollouts: {truth.value:.2f}, with a standard error of {truth.standard_error:.2f}")
    for basis in (None, "linear", "polynomial:6", "fourier:5"):
        result = gtd.fit(log, gamma=GAMMA, basis=basis)
        assert result.value is not None and result.interval is not None, result.reason
        low, high = result.interval
        print(f"{basis or 'no basis'}: {result.value:.2f}, in an interval {high - low:.2f} wide")
        assert low - 2 * truth.standard_error < truth.value < high + 2 * truth.standard_error


if __name__ == "__main__":
    main()
