"""Plain fitted Q evaluation (Le, Voloshin and Yue, 2019) of a study's target policy, by d3rlpy."""

from types import SimpleNamespace
from typing import Any

import d3rlpy
import numpy as np
import torch
from environments import PENDULUM, Array, Gaussian, Log, Study

# A small network and frequent target updates give 300 Bellman backups in seconds.
STEP_COUNT = 6000
TARGET_UPDATE_INTERVAL = 20
LEARNING_RATE = 1e-3
HIDDEN_UNITS = [64, 64]


def estimate_with_d3rlpy(study: Study, log: Log) -> float:
    torch.set_num_threads(1)
    d3rlpy.seed(0)
    rng = np.random.default_rng(0)
    inputs = np.c_[log["observation"], log["step"]] if study.horizon else log["observation"]
    means = inputs.mean(0)
    deviations = inputs.std(0)
    is_continuous = isinstance(study.target, Gaussian)

    def draw_actions(scaled_inputs: Array) -> Array:
        states = (scaled_inputs * deviations + means)[:, : log["observation"].shape[1]]
        if study.env is PENDULUM:
            states = np.c_[np.arctan2(states[:, 1], states[:, 0]), states[:, 2]]
        actions = study.target.draw_actions(rng, states)
        return actions[:, None].astype(np.float32) if is_continuous else actions

    def predict_best_action(observations: Any) -> Any:
        return torch.as_tensor(draw_actions(observations.numpy()))

    observations = ((inputs - means) / deviations).astype(np.float32)
    reward_scale = np.sqrt(np.mean(log["reward"] ** 2))
    dataset = d3rlpy.dataset.MDPDataset(
        observations=observations,
        actions=log["action"][:, None].astype(np.float32) if is_continuous else log["action"],
        rewards=(log["reward"] / reward_scale).astype(np.float32),
        terminals=log["terminated"] | (log["truncated"] & bool(study.horizon)),
        timeouts=log["truncated"] & (not study.horizon),
    )
    config = d3rlpy.ope.FQEConfig(
        gamma=study.gamma,
        learning_rate=LEARNING_RATE,
        target_update_interval=TARGET_UPDATE_INTERVAL,
        encoder_factory=d3rlpy.models.VectorEncoderFactory(HIDDEN_UNITS),
    )
    policy = SimpleNamespace(impl=SimpleNamespace(predict_best_action=predict_best_action))
    fqe = (d3rlpy.ope.FQE if is_continuous else d3rlpy.ope.DiscreteFQE)(algo=policy, config=config)
    fqe.build_with_dataset(dataset)
    for _ in range(STEP_COUNT):
        fqe.update(dataset.sample_transition_batch(config.batch_size))
    starts = observations[log["step"] == 0]
    return float(reward_scale * fqe.predict_value(starts, draw_actions(starts)).mean())
