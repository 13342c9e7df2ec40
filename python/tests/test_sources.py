"""One log through every writer and column type, and one policy in every form."""

import _thread
import datetime
import decimal
import json
import os
import threading

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gtd

TARGET = np.array([[0.25, 0.75], [0.75, 0.25]])
EPISODE_COUNT, EPISODE_LENGTH = 200, 3


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    episode = np.arange(EPISODE_COUNT).repeat(EPISODE_LENGTH)
    states = rng.integers(0, 2, (EPISODE_COUNT, EPISODE_LENGTH + 1))
    state, next_state, action = states[:, :-1].ravel(), states[:, 1:].ravel(), rng.integers(0, 2, len(episode))
    columns = {"episode": episode, "state": state, "action": action, "next_state": next_state}
    columns |= {"reward": state + action / 4, "behaviour_prob": 0.5}
    return pd.DataFrame(columns | {"terminated": np.diff(episode, append=-1) != 0})


def fit_log(log, policy=TARGET, gamma=0.5):
    result = gtd.fit(log, gamma=gamma, target_policy=policy)
    assert result.value is not None, result.reason
    return result.value, result.standard_error, result.rows, result.episodes


@pytest.fixture(scope="module")
def expected(frame, tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "log.csv"
    frame.to_csv(path, index=False)
    return fit_log(path)


def write_logs(frame, directory, excluded_writers=()):
    """Each writer's name, with `frame` as that writer holds it in memory or in a file."""
    writers = {
        "pandas": lambda _: frame,
        "dict of series": lambda _: dict(frame.items()),
        "dict of arrays": lambda _: {name: column.to_numpy() for name, column in frame.items()},
        "dict of lists": lambda _: {name: list(column.to_numpy()) for name, column in frame.items()},
        "pyarrow": lambda _: pa.Table.from_pandas(frame),
        "polars": lambda _: pl.from_pandas(frame),
        "csv": frame.to_csv,
        "parquet": frame.to_parquet,
        "polars parquet": lambda path: pl.from_pandas(frame).write_parquet(path),
        "polars json": lambda path: pl.from_pandas(frame).write_ndjson(path),
    }
    for name, write in writers.items():
        if name not in excluded_writers:
            log = write(directory / name)
            yield name, directory / name if log is None else log


LABEL_TYPES = {
    "text": (["go left", "b"], []),
    "boolean": ([False, True], []),
    "float32": (np.float32([0.1, 0.3]), []),
    "exponent": ([1e-7, 1e22], []),
    "uint64": (np.uint64([2**63, 2**63 + 1]), []),
    "decimal": ([decimal.Decimal("0.25"), decimal.Decimal("0.75")], []),
    "date": ([datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)], []),
    "timestamp": (pd.to_datetime(["2024-01-01 10:00:01", "2024-01-01 10:00:02"]), []),
    "tuple": ([(0, 1), (1, 0)], []),
    # JSON has no binary type. polars drops the side on which an interval is closed.
    "binary": ([b"\x01\x09", b"\x01\x0a"], ["polars json"]),
    "interval": (pd.interval_range(0.0, 1.0, 2, closed="left"), ["polars", "polars parquet", "polars json"]),
}


@pytest.mark.parametrize("type_name", LABEL_TYPES)
def test_labels_of_every_type_give_one_result_through_every_writer(frame, expected, tmp_path, type_name):
    labels, excluded_writers = LABEL_TYPES[type_name]
    relabelled = frame.assign(
        **{name: pd.Series(labels).array[frame[name]] for name in ("state", "next_state", "action")}
    )
    policy = {state: dict(zip(labels, row, strict=True)) for state, row in zip(labels, TARGET, strict=True)}
    for name, log in write_logs(relabelled, tmp_path, excluded_writers):
        assert fit_log(log, policy) == expected, name


@pytest.mark.parametrize(
    "dtypes",
    [
        {"reward": "float32", "behaviour_prob": "float16", "episode": "uint8", "terminated": "int8"},
        {"reward": "Float64", "state": "Int64", "terminated": "boolean"},
        {"reward": "double[pyarrow]", "state": "string[pyarrow]", "terminated": "bool[pyarrow]"},
        {"reward": "category", "state": "category", "terminated": "category"},
        {"reward": "object", "state": "object", "terminated": "object"},
        {"reward": "str", "episode": "str", "terminated": "str"},
    ],
)
def test_numbers_of_every_type_give_one_result_through_every_writer(frame, expected, tmp_path, dtypes):
    for name, log in write_logs(frame.astype(dtypes), tmp_path):
        assert fit_log(log) == expected, name


def test_pandas_types_that_arrow_lacks_are_read(frame, expected):
    assert fit_log(frame.astype({"reward": "Sparse[float]", "terminated": "Sparse[bool]"})) == expected
    assert fit_log(frame.astype({"reward": ">f8", "state": ">i4"})) == expected
    misaligned = np.frombuffer(b"\0" + frame.reward.to_numpy().tobytes(), offset=1)
    assert fit_log(dict(frame.items()) | {"reward": misaligned, "behaviour_prob": 0.5}) == expected
    bins = {name: pd.cut(frame[name], [-1, 0, 1]) for name in ("state", "next_state")}
    assert fit_log(frame.assign(**bins), dict(zip(bins["state"].cat.categories, TARGET, strict=True))) == expected


@pytest.mark.parametrize("is_selected", [False, True])
def test_an_unread_column_of_any_type_changes_nothing(frame, tmp_path, is_selected):
    # Without next states and episodes, unread columns are scanned for end flags.
    frame = frame.drop(columns=["next_state", "episode"] if is_selected else [])
    expected, row_count = fit_log(frame), len(frame)
    mixed = [{"a": 1}, 7, "text", None, np.zeros((2, 2)), [1, "a"]] * (row_count // 6)
    ragged = [np.full(1 + row % 3, 0.5) for row in range(row_count)]
    assert fit_log(frame.assign(info=mixed, trace=ragged, z=0.5j, note=None)) == expected
    assert fit_log(dict(frame.items()) | {"image": np.zeros((row_count, 2, 2)), "info": mixed, "env": "a"}) == expected
    table = pl.from_pandas(frame).with_columns(note=None, big=pl.lit(2**100, pl.Int128), z=pl.struct(a=None))
    table.write_parquet(tmp_path / "log.parquet")
    assert fit_log(tmp_path / "log.parquet") == expected
    assert fit_log(table.with_columns(info=pl.Series(mixed, dtype=pl.Object))) == expected


def test_a_column_that_is_not_read_is_never_converted(frame, expected):
    class Unconvertible:
        shape, dtype = (len(frame),), np.dtype(float)

        def __array__(self, *_, **__):
            raise AssertionError

    assert fit_log(dict(frame.items()) | {"truncated": False, "z": Unconvertible()}) == expected


def test_a_named_range_index_is_a_column(tmp_path):
    frame = pd.DataFrame({"reward": [0.0, 1.0] * 50}, index=pd.RangeIndex(300, 0, -3, name="episode"))
    frame.to_parquet(tmp_path / "log.parquet")
    (tmp_path / "parts").mkdir()
    frame[:50].to_parquet(tmp_path / "parts/0.parquet")
    frame[50:].to_parquet(tmp_path / "parts/1.parquet", index=True)
    keywords = {"gamma": 0.9, "on_policy": True, "episode_end": "terminated"}
    for log in (frame, pa.Table.from_pandas(frame), tmp_path / "log.parquet", tmp_path / "parts"):
        result = gtd.fit(log, **keywords)
        assert (result.value, result.episodes) == (pytest.approx(0.5), 100)
    with pytest.raises(ValueError, match="reset_index"):
        gtd.fit(pa.Table.from_pandas(frame).slice(10), **keywords)


def test_vectors_of_every_type_give_one_result(tmp_path):
    log = gtd.sample("boyan", episodes=50)
    lists = {name: list(values) if values.ndim == 2 else values for name, values in log.items()}
    views = {name: pa.array(lists[name], pa.list_view(pa.float64())) for name in ("phi", "next_phi")}
    pq.write_table(pa.table(lists | views), tmp_path / "views.parquet")
    logs = [lists, pd.DataFrame(lists), pl.DataFrame(log), pa.table(lists | views), tmp_path / "views.parquet"]
    for codec in ("lz4", "brotli"):
        pq.write_table(pa.table(lists), tmp_path / codec, compression=codec)
        logs.append(tmp_path / codec)
    expected = gtd.fit(log, gamma=0.9).to_dict()
    for each in logs:
        assert gtd.fit(each, gamma=0.9).to_dict() == expected


def test_json_lines_from_pythons_own_module_are_read(frame, expected, tmp_path):
    rows = frame.assign(next_state=frame.next_state.mask(frame.terminated), loss=-np.inf).to_dict("records")
    (tmp_path / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert fit_log(tmp_path / "log.jsonl") == expected


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"reward": np.ma.masked_equal([1, -999], -999)}, "row 2, column `reward`: the value is missing"),
        ({"reward": np.ma.masked_equal([1.0, -999.0], -999)}, "row 2, column `reward`: the value is missing"),
        ({"phi": np.ma.masked_equal([[1, 2], [3, -999]], -999)}, "row 2, column `phi_1`: the value is missing"),
        ({"episode": np.array(["2024-01-01", "NaT"], "M8[ns]")}, "row 2, column `episode`: the value is missing"),
        ({"episode": pd.Series([pd.Timestamp(0, tz="UTC"), pd.NaT])}, "row 2, column `episode`: the value is missing"),
        ({"phi": list(np.ma.masked_equal([[1, 2], [3, -999]], -999))}, "row 2, column `phi_1`: the value is missing"),
        ({"phi": np.zeros((2, 2), "M8[s]")}, "expected a number"),
        ({"phi": [[1, 2], [3]]}, "row 2, column `phi_0`"),
        ({"phi": np.zeros((2, 3, 3))}, r"shape \(3, 3\)"),
        ({"reward": ["high", "low"]}, "type text: `high`"),
        ({"reward": [{"a": 1}] * 2}, "type dict"),
        ({"reward": pd.cut(pd.Series([1, 2]), 2)}, "type interval"),
        ({"reward": [datetime.date(2024, 1, 1)] * 2}, "type date: `2024-01-01`"),
    ],
)
def test_a_missing_or_mistyped_value_is_named(columns, message):
    with pytest.raises(ValueError, match=message):
        gtd.fit({"reward": [1.0, 2.0]} | columns, gamma=0, on_policy=True)


def test_a_policy_in_every_form_gives_one_result(frame, expected):
    table = pd.DataFrame({"State": [0, 0, 1, 1], "Action": [0, 1, 0, 1], "Probability": TARGET.ravel()})
    indexed = table.set_index(["State", "Action"])
    policies = [
        dict(enumerate(TARGET.tolist())),
        dict(enumerate(TARGET)),
        pd.DataFrame(TARGET),
        pd.Series(list(TARGET)),
    ]
    policies += [table, indexed, indexed.Probability, indexed.Probability.swaplevel(), table.set_index("State")]
    for policy in [*policies, pl.from_pandas(table), pa.table(table), TARGET.astype(">f4")]:
        assert fit_log(frame, policy) == expected, policy
    greedy = fit_log(frame, {0: 1, 1: 0}, gamma=0)
    for policy in (pd.Series([1, 0]), np.array([1, 0]), pd.DataFrame({"action": [1, 0]}), {0: [0, 1], 1: [1, 0]}):
        assert fit_log(frame, policy, gamma=0) == greedy, policy


@pytest.mark.parametrize(
    "policy",
    [{0: {0: "half"}}, {0: {0: None}}, {None: 0}, pd.DataFrame({"s": [0], "a": [5]}), pl.Series([0]), (1, 2, 3), 7],
)
def test_a_bad_policy_raises_value_error(frame, policy):
    with pytest.raises(ValueError, match="policy"):
        fit_log(frame, policy)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_an_interrupt_stops_a_fit_on_a_stalled_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")

    def open_and_interrupt():
        # Opening returns once `fit` has opened the other end.
        with open(tmp_path / "pipe", "wb"):
            _thread.interrupt_main()
            is_finished.wait()

    is_finished = threading.Event()
    threading.Thread(target=open_and_interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        gtd.fit(tmp_path / "pipe", gamma=0.5)
    is_finished.set()


def test_series_with_different_indices_are_refused():
    rewards = pd.Series([0.0, 1.0] * 50)
    with pytest.raises(ValueError, match="different indices"):
        gtd.fit({"reward": rewards, "rho": (2 * rewards)[::-1]}, gamma=0)


@pytest.mark.parametrize("policy", [{0: np.array([1])}, np.array([[1]])])
def test_an_action_in_an_array_of_one_is_an_action(policy):
    log = {"state": 0, "action": [0, 1] * 100, "reward": [0, 1] * 100, "behaviour_prob": 0.5}
    assert gtd.fit(log, gamma=0, target_policy=policy).value == pytest.approx(1, abs=0.01)


def test_dict_states_that_numpy_prints_alike_stay_apart():
    states = [{"position": np.array([1.0])}, {"position": np.array([1.0 + 1e-12])}] * 50
    assert len(gtd.fit({"state": states, "reward": [0, 1] * 50}, gamma=0, on_policy=True).features) == 2
