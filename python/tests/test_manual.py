"""The manual's Python programs, against known values."""

import doctest
import inspect
import re
import runpy
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

import gtd


def list_programs(path):
    return re.findall(r"```python\n(.*?)```", path.read_text(encoding="utf-8"), re.DOTALL)


def load_recipe(root, name):
    namespace = {}
    exec(next(program for program in list_programs(root / "docs/export.md") if f"def {name}" in program), namespace)
    return namespace[name]


def test_the_example_agrees_with_its_rollouts(root, capsys):
    runpy.run_path(root / "python/examples/rank_policies.py", run_name="__main__")
    assert "`epsilon 0.05` is the best candidate" in capsys.readouterr().out


def test_the_controllers_agree_with_their_rollouts(root, capsys):
    runpy.run_path(root / "python/examples/rank_controllers.py", run_name="__main__")
    assert "`follow_angle_and_spin` is the best candidate" in capsys.readouterr().out


def test_the_python_page_runs(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for program in list_programs(root / "python/README.md") + list_programs(root / "docs/python.md"):
        exec(program, namespace)
    assert namespace["learner"].theta == pytest.approx([2, 0], abs=0.05)


@pytest.mark.parametrize("mode", [gym.vector.AutoresetMode.NEXT_STEP, gym.vector.AutoresetMode.SAME_STEP])
def test_the_vector_recipe_gives_the_exact_value(root, mode):
    behaviour, target, keywords = [0.25] * 4, [0.1, 0.4, 0.4, 0.1], {"desc": ["SF", "HG"], "max_episode_steps": 5}
    envs = gym.make_vec("FrozenLake-v1", 8, "sync", vector_kwargs={"autoreset_mode": mode}, **keywords)
    problem = gtd.Problem.from_gymnasium(
        gym.make("FrozenLake-v1", **keywords), behaviour=behaviour, target=target, gamma=0.9
    )
    result = gtd.fit(load_recipe(root, "export_vector_env")(envs, behaviour, target, 1200), gamma=0.9)
    assert result.gaps == 0 and abs(result.value - gtd.describe(problem).start_value) < 3 * result.standard_error < 0.04


def test_the_d4rl_recipe_ends_an_episode_where_a_goal_flag_comes_on(root):
    steps = np.tile(np.arange(60), 2000)
    is_at_goal = steps >= np.random.default_rng(0).geometric(0.2, 2000).repeat(60) - 1
    data = {"observations": steps[:, None], "rewards": is_at_goal, "terminals": is_at_goal, "timeouts": steps == 59}
    result = gtd.fit(
        load_recipe(root, "export_d4rl")(data, flag_stays_on=True), gamma=0.9, on_policy=True, basis="linear"
    )
    assert abs(result.value - 0.2 / (1 - 0.8 * 0.9)) < 3 * result.standard_error < 0.02


@pytest.mark.parametrize("name", gtd.__all__)
def test_each_docstring_has_an_example_that_runs(name):
    finder, runner = doctest.DocTestFinder(), doctest.DocTestRunner()
    for test in finder.find(getattr(gtd, name), globs={"gtd": gtd, "np": np}):
        runner.run(test)
    assert runner.tries > 0 and runner.failures == 0


@pytest.mark.parametrize("item", [gtd.Learner, gtd.Learner.update, gtd.Problem, gtd.bound, gtd.compare, gtd.verify])
def test_a_signature_has_real_keywords_with_short_annotations(item):
    for parameter in inspect.signature(item).parameters.values():
        assert parameter.kind != parameter.VAR_KEYWORD and len(str(parameter)) < 100


def test_the_lake_recipes_agree(root, run_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for program in list_programs(root / "docs/export.md"):
        exec(program, {})
    exact_value = run_command("describe", "lake.json")["start_value"]
    fit = run_command("fit", "lake.csv", "--gamma", 0.99)
    assert abs(fit["value"] - exact_value) < 3 * fit["standard_error"] < exact_value


@pytest.mark.parametrize("mode", [gym.vector.AutoresetMode.NEXT_STEP, gym.vector.AutoresetMode.SAME_STEP])
def test_the_vector_recipe_takes_box_observations(root, mode):
    envs = gym.make_vec("CartPole-v1", 4, "sync", vector_kwargs={"autoreset_mode": mode})
    log = load_recipe(root, "export_vector_env")(envs, [0.5, 0.5], [0.5, 0.5], 1500)
    whole_episodes = log[log.groupby("episode").terminated.transform("any")]
    mean_return = np.mean((1 - 0.9 ** whole_episodes.groupby("episode").size()) / (1 - 0.9))
    result = gtd.fit(whole_episodes, gamma=0.9)
    assert result.gaps == 0 and len(result.features) == 4
    assert abs(result.value - mean_return) < 3 * result.standard_error < 0.3


# The value at gamma 0.5 of a reward of 1 in each step, where each step terminates with probability 0.2.
GEOMETRIC_VALUE = 1 / (1 - 0.5 * 0.8)
TIME_LIMIT = 8


def sample_episode_lengths():
    """The length that each episode would have without a time limit."""
    return np.random.default_rng(0).geometric(0.2, 3000)


def fill_replay_buffer(optimize_memory_usage, handle_timeout_termination):
    """The attributes of a stable-baselines3 `ReplayBuffer` that has wrapped around."""
    capacity, position = 10_000, 0
    buffer = SimpleNamespace(n_envs=1, full=True, size=lambda: capacity, optimize_memory_usage=optimize_memory_usage)
    buffer.handle_timeout_termination = handle_timeout_termination
    buffer.observations, buffer.rewards = np.ones((capacity, 1, 1)), np.ones((capacity, 1))
    buffer.dones, buffer.timeouts = np.zeros((2, capacity, 1), np.float32)
    if not optimize_memory_usage:
        buffer.next_observations = buffer.observations
    for length in sample_episode_lengths():
        for step in range(1, min(length, TIME_LIMIT) + 1):
            buffer.dones[position] = step == min(length, TIME_LIMIT)
            buffer.timeouts[position] = handle_timeout_termination and step == TIME_LIMIT < length
            position = (position + 1) % capacity
    buffer.pos = position
    return buffer


@pytest.mark.parametrize(("is_optimised", "marks_timeouts"), [(False, True), (False, False), (True, False)])
def test_the_replay_buffer_recipe_never_takes_a_time_limit_for_a_termination(root, is_optimised, marks_timeouts):
    export, buffer = load_recipe(root, "export_replay_buffer"), fill_replay_buffer(is_optimised, marks_timeouts)
    if not marks_timeouts:
        with pytest.raises(ValueError, match="time_limit"):
            export(buffer)
    log = export(buffer, None if marks_timeouts else TIME_LIMIT)
    assert set(log.groupby("episode").cumcount()[log.truncated.to_numpy()]) == {TIME_LIMIT - 1}
    result = gtd.fit(log, gamma=0.5, on_policy=True)
    assert abs(result.value - GEOMETRIC_VALUE) < 3 * result.standard_error < 0.04


class EpisodeChunk:
    """The interface of RLlib's `SingleAgentEpisode`."""

    def __init__(self, episode, length, action_shape, output_names):
        self.id_, self.t_started, self.is_terminated, self.is_truncated = f"id-{episode}", 0, True, False
        self.length = length
        self.extra_model_outputs = {name: [0.0] * length for name in output_names}
        self.get_extra_model_outputs = self.extra_model_outputs.__getitem__
        self.get_observations = lambda: [np.ones(2)] * (length + 1)
        self.get_actions = lambda: [np.zeros(action_shape)] * length
        self.get_rewards = lambda: [1.0] * length

    def __len__(self):
        return self.length


@pytest.mark.parametrize(("action_shape", "output_names"), [((), ["action_logp"]), ((2,), [])])
def test_the_rllib_recipe_takes_any_actions_and_outputs(root, action_shape, output_names):
    lengths = sample_episode_lengths()[:300]
    chunks = [EpisodeChunk(episode, length, action_shape, output_names) for episode, length in enumerate(lengths)]
    log = load_recipe(root, "export_rllib")(chunks)
    assert ("action_1" in log, "behaviour_log_prob" in log) == (bool(action_shape), bool(output_names))
    result = gtd.fit(log, gamma=0.5, on_policy=True)
    assert abs(result.value - GEOMETRIC_VALUE) < 3 * result.standard_error < 0.1
