import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gtd

pytestmark = pytest.mark.filterwarnings("ignore:the features approximate")


@pytest.fixture(scope="module")
def log_path(tmp_path_factory, run_command):
    path = tmp_path_factory.mktemp("logs") / "log.csv"
    run_command("sample", "collision", "--episodes", 3000, "--out", path)
    return path


@pytest.fixture(scope="module")
def frame(log_path):
    return pd.read_csv(log_path)


def test_every_kind_of_table_gives_the_commands_document(log_path, frame, run_command):
    expected = run_command("fit", log_path, "--gamma", 0.9)
    arrays = {name: frame[name].to_numpy() for name in frame if "phi" not in name}
    arrays |= {name: frame.filter(regex=f"^{name}_").to_numpy() for name in ("phi", "next_phi")}
    with_lists = pl.DataFrame(arrays).with_columns(pl.col("state").cast(pl.String).cast(pl.Categorical))
    for log in (log_path, str(log_path), frame, pl.from_pandas(frame), pa.Table.from_pandas(frame), arrays, with_lists):
        assert gtd.fit(log, gamma=0.9).to_dict() == expected


def test_files_as_the_frame_libraries_write_them_give_the_same_document(log_path, frame, run_command, tmp_path):
    expected = run_command("fit", log_path, "--gamma", 0.9)
    frame = frame.assign(
        state=frame.state.astype(str).astype("category"), next_state=frame.next_state.mask(frame.terminated)
    )
    frame.to_parquet(tmp_path / "pandas.parquet")
    pl.from_pandas(frame).write_parquet(tmp_path / "polars.parquet")
    pl.from_pandas(frame).write_ndjson(tmp_path / "log.jsonl")
    frame.to_csv(tmp_path / "log.csv.gz")
    table = pa.Table.from_pandas(frame)
    pq.write_to_dataset(table, tmp_path / "parts", max_rows_per_file=1000, row_group_size=1000, use_threads=False)
    for path in tmp_path.iterdir():
        assert run_command("fit", path, "--gamma", 0.9) == expected, path


def test_keywords_are_the_flags(log_path, frame, run_command):
    flags = ["--horizon", 6, "--basis", "linear", "--value-range", "0,1", "--confidence", 0.9, "--on-policy"]
    keywords = {"horizon": 6, "basis": "linear", "value_range": (0, 1), "confidence": 0.9, "on_policy": True}
    assert gtd.fit(frame, gamma=0.9, **keywords).to_dict() == run_command("fit", log_path, "--gamma", 0.9, *flags)
    online = gtd.fit(
        frame.rename(columns={"reward": "r"}), gamma=0.9, columns={"reward": "r"}, online="tdc", alpha=0.01, lambda_=0.5
    )
    assert online.to_dict() == run_command(
        "fit", log_path, "--gamma", 0.9, "--online", "tdc", "--alpha", 0.01, "--lambda", 0.5
    )


def test_policies_in_memory_are_ranked():
    log = {"state": [0] * 400, "action": [0, 0, 1, 1] * 100, "reward": [0, 1, 2, 3] * 100}
    table = pl.DataFrame({"state": [0, 0], "action": [0, 1], "probability": [0.5, 0.5]})
    policies = [("array", np.array([[0.75, 0.25]])), ("frame", table), ("best", {0: 1}), ("dict", {0: {0: 1.0}})]
    result = gtd.fit(log, gamma=0, markov=True, target_policy=policies)
    rows = result.to_pandas()
    assert list(rows.policy) == ["best", "frame", "array", "dict", "behaviour"]
    assert list(rows.value) == pytest.approx([2.5, 1.5, 1.0, 0.5, 1.5])
    assert result.policies[1].difference_from_best.interval[1] < 0


def test_a_result_has_arrays_a_report_and_survives_pickling(frame, tmp_path):
    result = gtd.fit(frame, gamma=0.9, out=tmp_path / "weights.csv", report=tmp_path / "fit.html")
    assert isinstance(result.theta, np.ndarray) and result.fixed_point.value < result.interval[0]
    assert pd.read_csv(tmp_path / "weights.csv").weight.to_numpy() == pytest.approx(result.theta)
    assert (tmp_path / "fit.html").read_text(encoding="utf-8") == result.to_html()
    assert result._repr_html_().startswith("<iframe") and "target policy is better" in str(result)
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


@pytest.mark.parametrize(
    ("log", "keywords", "message"),
    [
        ({"reward": [1.0]}, {}, "target_policy=FILE or on_policy=True"),
        ({"click": [1.0]}, {"on_policy": True}, 'columns={"reward": "HEADER"}'),
        ({"reward": [1.0, np.nan], "rho": [1, 1]}, {}, "row 2, column `reward`"),
        ({"reward": [1.0], "rho": [1, 1]}, {}, "expected 1 values in `rho`"),
        ({"reward": [1.0], "rho": [1]}, {"horizon": -1}, "horizon"),
        ({"reward": [1.0], "rho": [1]}, {"basis": "cubic"}, "basis"),
        ({"reward": [1.0], "rho": [1]}, {"alpha": 0.1}, "online and alpha"),
        ([1.0], {}, "log must be"),
    ],
)
def test_bad_input_raises_value_error_and_names_no_flag(log, keywords, message):
    with pytest.raises(ValueError) as error:
        gtd.fit(log, gamma=0.5, **keywords)
    assert message in str(error.value) and "--" not in str(error.value)


def test_files_are_protected(log_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        gtd.fit("absent.csv", gamma=0.5)
    with pytest.raises(ValueError, match="also an input"):
        gtd.fit(log_path, gamma=0.5, out=log_path)


def test_a_refusal_is_a_result_with_a_reason():
    with pytest.warns(UserWarning, match="mean ratio"):
        result = gtd.fit({"reward": np.arange(100.0), "rho": np.full(100, 0.5)}, gamma=0)
    assert result.value is None and "never takes" in result.reason
    assert result.reason_code == "missing_actions" and result.to_pandas().standard_error.isna()[0]


def sample_line(seed):
    """Steps of 0.5 to either side, each of which pays the next position."""
    rng = np.random.default_rng(seed)
    actions = rng.integers(0, 2, (300, 20))
    positions = [rng.normal(size=300)]
    for action in actions.T:
        positions.append(0.5 * positions[-1] + action - 0.5 + 0.5 * rng.normal(size=300))
    positions = np.transpose(positions)
    log = {"phi_0": positions[:, :-1].ravel(), "next_phi_0": positions[:, 1:].ravel(), "action": actions.ravel()}
    return log | {"reward": log["next_phi_0"], "truncated": np.arange(6000) % 20 == 19}


def test_functions_give_actions_or_probabilities():
    def go_right(observations):
        return np.ones(len(observations), int)

    policies = [lambda observations: np.tile([0.75, 0.25], (len(observations), 1)), go_right]
    result = gtd.fit(sample_line(0), gamma=0.8, markov=True, target_policy=policies)
    assert [policy.name for policy in result.policies] == ["go_right", "policy 0"]
    for policy, mean_step in zip(result.policies, [0.5, -0.25], strict=True):
        low, high = policy.interval
        assert policy.estimator == "fitted" and low < mean_step / (0.2 * 0.6) < high < low + 2


def test_a_function_gives_continuous_actions():
    log = sample_line(1)
    log["action_0"] = log["next_phi_0"] - 0.5 * log["phi_0"]
    del log["action"]
    result = gtd.fit(log, gamma=0.8, markov=True, target_policy=lambda observations: np.full(len(observations), 0.3))
    low, high = result.interval
    assert low < 0.3 / (0.2 * 0.6) < high < low + 2


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda observations: {}["absent"], KeyError, "absent"),
        (lambda observations: 1, ValueError, "for each of the"),
        (lambda observations: observations[:, 0] * np.nan, ValueError, "not a finite action"),
        (lambda observations: np.ones((len(observations), 2)), ValueError, "sum to 2"),
        (lambda observations: observations[:, 0], ValueError, '"action_0": "action"'),
    ],
)
def test_a_faulty_function_raises_its_own_error_or_names_the_fault(function, error, message):
    with pytest.raises(error, match=message):
        gtd.fit(sample_line(0), gamma=0.8, markov=True, target_policy=function)
