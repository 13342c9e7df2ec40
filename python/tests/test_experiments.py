import _thread
import json
import pickle
import threading

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv
from scipy import sparse

import gtd


def test_each_call_gives_the_commands_document(run_command, root):
    path = root / "problems/boyan.json"
    assert gtd.describe(path).to_dict() == run_command("describe", path)
    assert gtd.bound("collision", target_rmspbe=0.01).to_dict() == run_command(
        "bound", "collision", "--target-rmspbe", 0.01
    )
    verification = gtd.verify("random-walk", path, algorithm="gtd2", steps=1e3, bound=["sound", "moment"], seed=3)
    flags = ["--algorithm", "gtd2", "--steps", 1000, "--bound", "sound,moment", "--seed", 3]
    assert verification.to_dict() == run_command("verify", "random-walk", path, *flags)
    comparison = gtd.compare(
        "collision",
        algorithm=["td", "tdrc:kappa=0.7"],
        alpha="2^-6..2^-4",
        lambda_=np.array([0, 0.5]),
        steps=500,
        runs=8,
    )
    flags = [
        "--algorithm",
        "td,tdrc:kappa=0.7",
        "--alpha",
        "2^-6..2^-4",
        "--lambda",
        "0,0.5",
        "--steps",
        500,
        "--runs",
        8,
    ]
    assert comparison.to_dict() == run_command("compare", "collision", *flags)

    assert set(comparison.to_pandas().algorithm) == {"td", "tdrc:kappa=0.7"} and comparison.results[0].lambda_ in (
        0,
        0.5,
    )
    assert set(verification.to_pandas().problem) == {"random-walk", "boyan"}
    assert "sound" in set(gtd.bound("baird", steps=1e6, budget=0).to_pandas().family)
    assert "&lt;svg" in comparison._repr_html_() and "&lt;svg" in verification._repr_html_()


def test_a_problem_from_arrays_has_its_closed_form_value(run_command, tmp_path):
    transitions = np.array([[[0.5, 0.5]], [[0.0, 1.0]]])
    problem = gtd.Problem(
        transitions=transitions, rewards=[1, 2], behaviour=[[1], [1]], target=np.ones((2, 1)), gamma=0.5
    )
    description = gtd.describe(pickle.loads(pickle.dumps(problem)))
    assert description.value == pytest.approx([8 / 3, 4]) and description.a.shape == (2, 2)
    assert list(description.to_pandas().state) == [0, 1]
    (tmp_path / "problem.json").write_text(json.dumps(problem.to_dict()))
    assert run_command("describe", tmp_path / "problem.json") == description.to_dict()


def test_a_problem_from_gymnasium_has_the_value_of_a_plain_loop():
    env, policy, values = gym.make("FrozenLake-v1"), [0.1, 0.4, 0.4, 0.1], np.zeros(16)
    for _ in range(300):
        outcomes = [[(policy[a], *outcome) for a in range(4) for outcome in env.unwrapped.P[s][a]] for s in range(16)]
        values = np.array(
            [sum(pi * p * (r + 0.9 * values[n] * (not end)) for pi, p, n, r, end in row) for row in outcomes]
        )
    problem = gtd.Problem.from_gymnasium(env, behaviour=[0.25] * 4, target=policy, gamma=0.9)
    assert gtd.describe(problem).start_value == pytest.approx(values[0], rel=1e-9)
    with pytest.raises(ValueError, match="transition table"):
        gtd.Problem.from_gymnasium(gym.make("CartPole-v1"), behaviour=[0.5] * 2, target=[0.5] * 2, gamma=0.9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gtd.describe("bayrd"), "bayrd"),
        (lambda: gtd.verify("baird", delta=2), "delta"),
        (lambda: gtd.compare("baird", lambda_="many"), "^lambda_: "),
        (lambda: gtd.sample("baird", episodes=10), "never terminate"),
        (lambda: gtd.sample("baird", steps=1.5), "steps"),
        (lambda: gtd.bound("baird", target_rmspbe="small"), "target_rmspbe"),
        (lambda: gtd.compare("baird", algorithm="sarsa"), "algorithm"),
        (lambda: gtd.Problem(transitions=np.ones((2, 2)), behaviour=[[1]], target=[[1]], gamma=0.5), "transitions"),
    ],
)
def test_bad_input_raises_value_error_and_names_no_flag(call, message):
    with pytest.raises(ValueError, match=message) as error:
        call()
    assert "--" not in str(error.value)


def test_a_long_call_releases_the_gil_and_stops_on_an_interrupt():
    # The timer's thread needs the GIL, and the call would otherwise run for days.
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        gtd.verify("baird", algorithm="gtd2", bound="sound", steps=1e12)


def test_a_misspelt_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="step"):
        gtd.verify("baird", step=10)


def test_compare_writes_the_commands_areas_and_plot(run_command, tmp_path):
    flags = ["--steps", 500, "--runs", 4, "--areas", tmp_path / "expected.csv", "--plot", tmp_path / "expected.svg"]
    run_command("compare", "boyan", *flags)
    result = gtd.compare("boyan", steps=500, runs=4, areas=tmp_path / "actual.csv", plot=tmp_path / "actual.svg")
    for extension in ("csv", "svg"):
        assert (tmp_path / f"actual.{extension}").read_bytes() == (tmp_path / f"expected.{extension}").read_bytes()
    assert pickle.loads(pickle.dumps(result)).areas_to_pandas().equals(pd.read_csv(tmp_path / "expected.csv"))
    with pytest.raises(ValueError, match="another output"):
        gtd.compare("boyan", csv=tmp_path / "one.csv", areas=tmp_path / "one.csv")


def test_sample_gives_the_commands_log(run_command, tmp_path):
    run_command("sample", "collision", "--steps", 1000, "--time-limit", 5, "--seed", 3, "--out", tmp_path / "log.csv")
    frame = pd.read_csv(tmp_path / "log.csv")
    log = gtd.sample("collision", steps=1e3, time_limit=5, seed=3)
    assert np.array_equal(np.column_stack(list(log.values())), frame.to_numpy(dtype=np.float64))
    assert (log["state"].dtype, log["truncated"].dtype, log["phi"].ndim) == (np.int64, np.bool_, 2)


def test_every_layout_of_transitions_gives_one_problem():
    rng = np.random.default_rng(0)
    dense = rng.dirichlet(np.ones(3), (3, 3))
    dense[0, 1] = [0, 1, 0]
    rewards = rng.normal(size=dense.shape) * (rng.random(dense.shape) < 0.5)
    policy, features = rng.dirichlet(np.ones(3), 3), np.eye(3)[:, :2]
    fields = {"behaviour": policy, "target": policy, "features": features, "gamma": 0.5}
    problem = gtd.Problem(transitions=dense, rewards=rewards, **fields)
    policy_transitions = np.einsum("sa,san->sn", policy, dense)
    values = np.linalg.solve(np.eye(3) - 0.5 * policy_transitions, np.einsum("sa,san,san->s", policy, dense, rewards))
    assert gtd.describe(problem).value == pytest.approx(values)

    by_action, rewards_by_action = dense.transpose(1, 0, 2), rewards.transpose(1, 0, 2)
    action_first = {"rewards": rewards_by_action, "layout": "action,state,next"}
    for keywords in [
        {"transitions": by_action, **action_first},
        {"transitions": sparse.csr_array(by_action.reshape(9, 3)), **action_first},
        {"transitions": [*map(sparse.csr_matrix, by_action)], "rewards": [*map(sparse.csc_array, rewards_by_action)]},
        {"transitions": sparse.csr_matrix(dense.reshape(9, 3)), "rewards": rewards},
        {"transitions": dense, "rewards": [*map(sparse.csc_array, rewards_by_action)]},
        {"transitions": sparse.coo_array(dense), "rewards": rewards, "features": sparse.csr_array(features)},
    ]:
        assert gtd.Problem(**fields | keywords).to_dict() == problem.to_dict()


class ShapedLake(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward - 0.01, *rest


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (gym.make("Taxi-v4", fickle_passenger=True), "fickle_passenger"),
        (gym.wrappers.TransformReward(gym.make("FrozenLake8x8-v1"), lambda reward: 2 * reward), "TransformReward"),
        (ShapedLake(), "does not list"),
    ],
)
def test_an_environment_that_departs_from_its_table_is_refused(env, message):
    policy = np.full(env.action_space.n, 1 / env.action_space.n)
    with pytest.raises(ValueError, match=message):
        gtd.Problem.from_gymnasium(env, behaviour=policy, target=policy, gamma=0.9)
