import pickle

import numpy as np
import pytest
from scipy import sparse

import gtd

FEATURE_COUNT, ROW_COUNT = 12, 400


@pytest.fixture(scope="module")
def batch():
    rng = np.random.default_rng(0)
    indices = np.array([rng.choice(FEATURE_COUNT, 3, replace=False) for _ in range(ROW_COUNT + 1)])
    return indices, rng.normal(size=ROW_COUNT), 0.9 * (rng.random(ROW_COUNT) < 0.9), 2 * rng.random(ROW_COUNT)


def densify(indices):
    return np.eye(FEATURE_COUNT)[indices].sum(axis=1)


@pytest.mark.parametrize("convert", [densify, np.asarray, lambda indices: sparse.csr_array(densify(indices))])
def test_dense_and_sparse_batches_follow_a_plain_loop(batch, convert):
    (indices, rewards, discounts, ratios), theta, y = batch, np.zeros(FEATURE_COUNT), np.zeros(FEATURE_COUNT)
    features = densify(indices)
    for phi, reward, next_phi, discount, rho in zip(
        features[:-1], rewards, features[1:], discounts, ratios, strict=True
    ):
        error, u = reward + discount * theta @ next_phi - theta @ phi, phi @ y
        theta, y = theta + 0.01 * rho * u * (phi - discount * next_phi), y + 0.02 * (rho * error - u) * phi
    learner = gtd.Learner("gtd2", feature_count=FEATURE_COUNT, alpha=0.01, eta=2)
    learner.update(convert(indices[:-1]), rewards, convert(indices[1:]), discounts, ratios)
    assert learner.theta == pytest.approx(theta, abs=1e-12) and learner.y == pytest.approx(y, abs=1e-12)
    assert learner.predict(convert(indices[:5])) == pytest.approx(features[:5] @ theta, abs=1e-12)


@pytest.mark.parametrize("convert", [densify, np.asarray])
def test_a_pickled_learner_resumes_bit_for_bit(batch, convert):
    indices, rewards, discounts, ratios = batch
    arguments = (convert(indices[:-1]), rewards, convert(indices[1:]), discounts, ratios)
    learner = gtd.Learner("tdrc:kappa=0.7", FEATURE_COUNT, 0.01, lambda_=0.5, radius=1, average=True, decay=(100, 0.5))
    learner.update(*arguments)
    learner.set_step_sizes(0.003)
    copy = pickle.loads(pickle.dumps(learner))
    for each in (learner, copy):
        each.update(*arguments)
    assert copy.steps == 2 * ROW_COUNT and (copy.mean_theta == learner.mean_theta).all() and (copy.y == learner.y).all()


def test_a_bad_row_is_named_and_the_steps_before_it_are_kept():
    learner, phi, rewards = gtd.Learner("td", feature_count=1, alpha=0.1), np.ones((300_000, 1)), np.ones(300_000)
    rewards[299_000] = np.nan
    with pytest.raises(ValueError, match=r"299000.*reward"):
        learner.update(phi, rewards, phi, 0.5)
    assert learner.steps == 299_000 and learner.theta == pytest.approx([2])
    with pytest.raises(ValueError, match="expected 300000 rows in rho"):
        learner.update(phi, rewards, phi, 0.5, np.ones(3))
    with pytest.raises(ValueError, match="phi"):
        learner.update(np.ones((2, 3)), [1, 1], np.ones((2, 3)), 0.5)
    with pytest.raises(ValueError, match="alpha"):
        gtd.Learner("td", feature_count=1, alpha=-1)


@pytest.mark.parametrize("convert", [densify, np.asarray, lambda indices: densify(indices).astype(">f4")])
def test_single_steps_follow_a_batch_and_return_the_td_errors(batch, convert):
    indices, rewards, discounts, ratios = batch
    features, dense = convert(indices), densify(indices)
    expected, actual = (gtd.Learner("tdrc", FEATURE_COUNT, 0.01, lambda_=0.5) for _ in range(2))
    expected.update(features[:-1], rewards, features[1:], discounts, ratios)
    for row in range(ROW_COUNT):
        td_error = rewards[row] + actual.theta @ (discounts[row] * dense[row + 1] - dense[row])
        arguments = (features[row], rewards[row], features[row + 1], discounts[row], ratios[row])
        assert actual.step(*arguments) == pytest.approx(td_error, abs=1e-12)
    assert actual.theta == pytest.approx(expected.theta, abs=1e-12) and actual.steps == ROW_COUNT


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones(2), 1, np.ones(3), 0.5), "2 values in next_phi"),
        ((np.ones((1, 2)), 1, np.ones(2), 0.5), "phi must have 1 dimensions"),
        ((np.ones(2), "high", np.ones(2), 0.5), "reward must hold numbers"),
        ((np.ones(2), 1, np.ones(2), 2), "discount"),
        ((np.ones(2), 1, np.ones(2), 0.5, -1), "rho"),
    ],
)
def test_a_bad_step_names_its_argument_and_changes_nothing(arguments, message):
    learner = gtd.Learner("td", feature_count=2, alpha=0.1)
    with pytest.raises(ValueError, match=message):
        learner.step(*arguments)
    assert learner.steps == 0 and not learner.theta.any()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [({"lambda_": 2}, "^lambda_ must"), ({"radius_y": 0}, "^radius_y must"), ({"decay": (0, 1)}, r"^decay\[0\] must")],
)
def test_an_error_names_its_keyword(keywords, message):
    with pytest.raises(ValueError, match=message):
        gtd.Learner("gtd2", 2, 0.1, **keywords)


def test_integer_one_hot_rows_of_another_width_are_ambiguous():
    rows = np.eye(4, dtype=int)
    learner = gtd.Learner("td", feature_count=5, alpha=0.1)
    with pytest.raises(ValueError, match="ambiguous"):
        learner.update(rows, np.ones(4), rows, 0.5)
    with pytest.raises(ValueError, match="ambiguous"):
        learner.step(rows[0], 1, rows[1], 0.5)
    learner.step(np.array([1]), 1, np.array([0]), 0.5)
    assert list(learner.theta) == [0, 0.1, 0, 0, 0]


def test_a_misaligned_array_is_copied():
    phi = np.frombuffer(b"\0" + np.ones(4).tobytes(), offset=1).reshape(2, 2)
    learner = gtd.Learner("td", feature_count=2, alpha=0.5)
    learner.update(phi, phi[0], phi, 0)
    assert not phi.flags.aligned and learner.step(phi[0], 3, phi[0], 0) == 2


@pytest.mark.filterwarnings("error")
def test_growth_without_overflow_warns_once():
    phi = np.ones((200, 1))
    gtd.Learner("td", 1, alpha=0.1, initial_theta=[1e9]).update(phi, -np.ones(200), phi, 0.5)
    learner = gtd.Learner("td", 1, alpha=0.5)
    with pytest.warns(RuntimeWarning, match="diverging"):
        learner.update(phi, -np.ones(200), 2 * phi, 0.9)
    learner.step(phi[0], -1, 2 * phi[0], 0.9)
    assert 1e20 < -learner.theta[0] < 1e40


def test_a_bounded_tile_coder_shares_tiles_by_distance():
    coder = pickle.loads(pickle.dumps(gtd.TileCoder.bounded([(0, 4)], [4], tilings=8)))
    # States that are k eighths of a tile apart differ in k of the 8 tilings.
    indices = coder.indices(1.0625 + np.arange(9)[:, None] / 8)
    assert list((indices != indices[0]).sum(axis=1)) == list(range(9)) and coder.feature_count == 8 * 5
    with pytest.raises(ValueError, match="row 1 of states"):
        coder.indices([[0], [5]])
    with pytest.raises(ValueError, match="tilings must be one of"):
        gtd.TileCoder([1], 64, tilings=0)
