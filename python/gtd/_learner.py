"""A linear TD learner that takes transitions one at a time or in batches."""

from __future__ import annotations

from typing import Any, NamedTuple, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import convert_numbers, is_sparse
from ._keywords import convert_keywords

# The rows of one native call, between which Ctrl-C is noticed.
_CHUNK_LENGTH = 1 << 18


class _CompressedRows(NamedTuple):
    """A matrix in CSR form."""

    offsets: NDArray[np.int64]
    indices: NDArray[np.int64]
    values: NDArray[np.float64]


def _count_rows(column: Any) -> int | None:
    """None for a constant."""
    if isinstance(column, _CompressedRows):
        return len(column.offsets) - 1
    return len(column) if isinstance(column, np.ndarray) else None


def _slice_rows(column: Any, start: int) -> Any:
    if isinstance(column, _CompressedRows):
        return column._replace(offsets=column.offsets[start : start + _CHUNK_LENGTH + 1])
    return column[start : start + _CHUNK_LENGTH] if isinstance(column, np.ndarray) else column


def _convert_scalars(keyword: str, values: Any) -> Any:
    """None, one number for every row, or an array."""
    if values is None or isinstance(values, float | int):
        return values
    array = convert_numbers(keyword, values, None)
    return float(array) if array.ndim == 0 else convert_numbers(keyword, array, 1)


def _make_single_row(keyword: str, features: Any) -> Any:
    if is_sparse(features):
        return features.reshape((1, -1))
    shape = convert_numbers(keyword, features, 1).shape
    return np.asarray(features).reshape((1, *shape))


class Learner:
    """A linear off-policy TD learner. It can be pickled, and then resumes bit for bit.

    Args:
        algorithm: A rule, such as "gtd2", "td" or "tdrc:kappa=0.7".
        feature_count: The length of a feature vector.
        alpha: The step size of theta.
        eta: The step size of y, over alpha. By default the two are equal.
        lambda_: The trace decay. By default there are no traces.
        decay: (delay, power), for step sizes that shrink as (1 + t/delay)^-power.
        radius: The radius of the ball onto which theta is projected, and y too unless `radius_y` is given.
        radius_y: The radius of y's ball.
        average: Whether to keep the mean of the iterates, which `predict` then uses.
        initial_theta: The first weights; zero by default.
        sparse: Whether features are sparse. By default the first features decide: they are sparse if they are a SciPy
            sparse matrix, or an integer array of active indices whose width is not `feature_count`. Integer rows of
            only zeros and ones could be binary features too, so they are read as indices only if this is True.

    Raises:
        ValueError: A keyword is invalid.

    Warns:
        RuntimeWarning: From `step` or `update`, once, when the TD errors show that the weights are diverging.

    Example:
        >>> learner = gtd.Learner("td", feature_count=2, alpha=0.5)
        >>> learner.step([1.0, 0.0], reward=1.0, next_phi=[0.0, 1.0], discount=0.9)
        1.0
        >>> learner.theta
        array([0.5, 0. ])
    """

    def __init__(
        self,
        algorithm: str,
        feature_count: int,
        alpha: float,
        *,
        eta: float | None = None,
        lambda_: float | None = None,
        decay: tuple[float, float] | None = None,
        radius: float | None = None,
        radius_y: float | None = None,
        average: bool = False,
        initial_theta: ArrayLike | None = None,
        sparse: bool | None = None,
    ) -> None:
        keywords = {"algorithm": algorithm, "feature_count": feature_count, "alpha": alpha, "eta": eta}
        keywords |= {"lambda": lambda_, "decay": decay, "radius": radius, "radius_y": radius_y, "average": average}
        self._keywords = convert_keywords(keywords | {"initial_theta": initial_theta, "sparse": bool(sparse)})
        self._is_store_chosen = sparse is not None
        self._step_sizes: tuple[float, float | None] | None = None
        self._native = _native.Learner(self._keywords)

    def _choose_store(self, phi: Any) -> None:
        if self._is_store_chosen or self._keywords["sparse"] or self.steps > 0:
            return
        is_indices = isinstance(phi, np.ndarray) and phi.dtype.kind in "iu"
        if is_sparse(phi) or (is_indices and phi.shape[-1:] != (self._keywords["feature_count"],)):
            if is_indices:
                self._check_indices("phi", phi)
            self._keywords["sparse"] = True
            self._native = _native.Learner(self._keywords)
            if self._step_sizes is not None:
                self._native.set_step_sizes(*self._step_sizes)

    def _check_indices(self, keyword: str, rows: NDArray[Any]) -> None:
        """Refuses integer rows that may hold binary features, unless the constructor said that they are indices."""
        if self._is_store_chosen or rows.ndim != 2 or rows.shape[1] < 2 or len(rows) == 0:
            return
        # Two indices can be 0 and 1, which is ambiguous only until other rows have shown that the learner is sparse.
        is_pair_of_indices = rows.shape[1] == 2 and self._keywords["sparse"]
        if not is_pair_of_indices and rows[0].max() <= 1 and rows.max() <= 1 and rows.min() >= 0:
            raise ValueError(
                f"{keyword} is ambiguous: its rows of {rows.shape[1]} zeros and ones could be binary features or "
                f"active indices; give features as {self._keywords['feature_count']} floats, or construct the learner "
                "with sparse=True for indices"
            )

    def _convert_features(self, keyword: str, phi: Any) -> Any:
        if not self._keywords["sparse"]:
            return convert_numbers(keyword, phi, 2)
        if is_sparse(phi):
            matrix = phi.tocsr()
            offsets, indices, values = matrix.indptr, matrix.indices, matrix.data
        elif np.asarray(phi).dtype.kind in "iu":
            index_rows = convert_numbers(keyword, phi, 2, np.int64)
            self._check_indices(keyword, index_rows)
            return index_rows
        else:
            matrix = convert_numbers(keyword, phi, 2)
            rows, indices = np.nonzero(matrix)
            offsets = np.searchsorted(rows, np.arange(len(matrix) + 1))
            values = matrix[rows, indices]
        feature_count = self._keywords["feature_count"]
        if matrix.shape[1:] != (feature_count,):
            raise ValueError(f"expected {feature_count} columns in {keyword}, got shape {matrix.shape}")
        return _CompressedRows(
            offsets=convert_numbers(keyword, offsets, 1, np.int64),
            indices=convert_numbers(keyword, indices, 1, np.int64),
            values=convert_numbers(keyword, values, 1),
        )

    def _convert_batch(self, phi: Any, reward: Any, next_phi: Any, truncated: Any, **scalars: Any) -> dict[str, Any]:
        """Each argument of `update` by its keyword, in the form that the native learner takes."""
        has_probabilities = scalars["target_prob"] is not None
        has_behaviour = scalars["behaviour_prob"] is not None
        if has_probabilities != has_behaviour or (has_probabilities and scalars["rho"] is not None):
            raise ValueError("give rho, or both target_prob and behaviour_prob")
        self._choose_store(phi)
        columns = {
            "phi": self._convert_features("phi", phi),
            "next_phi": self._convert_features("next_phi", next_phi),
            "reward": convert_numbers("reward", reward, 1),
            "truncated": None if truncated is None else convert_numbers("truncated", truncated, 1, np.bool_),
            **{keyword: _convert_scalars(keyword, values) for keyword, values in scalars.items()},
        }
        if columns["discount"] is None:
            raise ValueError("discount must hold numbers, got None")
        row_count = len(columns["reward"])
        for keyword, column in columns.items():
            if _count_rows(column) not in (None, row_count):
                raise ValueError(f"expected {row_count} rows in {keyword}, as in reward, got {_count_rows(column)}")
        return columns

    def step(
        self,
        phi: Any,
        reward: SupportsFloat,
        next_phi: Any,
        discount: SupportsFloat,
        rho: SupportsFloat = 1.0,
        *,
        target_prob: SupportsFloat | None = None,
        behaviour_prob: SupportsFloat | None = None,
    ) -> float:
        """Learns from one transition, and returns its TD error at the weights from before the step.

        Contiguous `float64` features, and `int64` indices such as a `TileCoder` gives, are read in place. Any other
        form is converted first, which takes many times as long as the step.

        Args:
            phi: The features as a 1-D array, or a 1-D integer array of the active indices.
            reward: The reward.
            next_phi: The next state's features, in the same form.
            discount: The discount. 0 marks a true end; after a time limit, call `end_episode`.
            rho: The importance ratio.
            target_prob: With `behaviour_prob`, in place of `rho`. "tree-backup" and "abtd" need them.
            behaviour_prob: The behaviour policy's probability of the action.

        Raises:
            ValueError: An argument is invalid, or the step would overflow. The weights are unchanged.

        Example:
            >>> learner = gtd.Learner("td", feature_count=1, alpha=0.5)
            >>> phi = np.ones(1)
            >>> [learner.step(phi, 1.0, phi, discount=0.5) for _ in range(3)]
            [1.0, 0.75, 0.5625]
        """
        has_ratio = target_prob is None and behaviour_prob is None
        if has_ratio and (td_error := self._native.try_step(phi, reward, next_phi, discount, rho)) is not None:
            return td_error
        columns = self._convert_batch(
            phi=_make_single_row("phi", phi),
            reward=convert_numbers("reward", reward, 0).reshape(1),
            next_phi=_make_single_row("next_phi", next_phi),
            truncated=None,
            discount=discount,
            rho=None if rho == 1.0 else rho,
            target_prob=target_prob,
            behaviour_prob=behaviour_prob,
        )
        return self._native.update(columns["phi"], columns["next_phi"], columns, 0)

    def update(
        self,
        phi: Any,
        reward: ArrayLike,
        next_phi: Any,
        discount: ArrayLike,
        rho: ArrayLike | None = None,
        *,
        truncated: ArrayLike | None = None,
        target_prob: ArrayLike | None = None,
        behaviour_prob: ArrayLike | None = None,
    ) -> None:
        """Takes a step for each row, in order.

        Args:
            phi: The features: a 2-D array, a SciPy sparse matrix, or an integer array of each row's active indices.
            reward: The rewards.
            next_phi: The next state's features, in the same form.
            discount: One discount, or one for each row. 0 marks a true end.
            rho: The importance ratios; 1 by default.
            truncated: The rows after which a time limit ends the episode.
            target_prob: With `behaviour_prob`, in place of `rho`. "tree-backup" and "abtd" need them.
            behaviour_prob: The behaviour policy's probability of each action.

        Raises:
            ValueError: A row is invalid, or the learner has diverged. The steps before that row are kept.

        Example:
            >>> learner = gtd.Learner("td", feature_count=1, alpha=0.1)
            >>> phi = np.ones((1000, 1))
            >>> learner.update(phi, reward=np.ones(1000), next_phi=phi, discount=0.5)
            >>> learner.theta.round(6)
            array([2.])
        """
        scalars = {"discount": discount, "rho": rho, "target_prob": target_prob, "behaviour_prob": behaviour_prob}
        columns = self._convert_batch(phi, reward, next_phi, truncated, **scalars)
        for start in range(0, len(columns["reward"]), _CHUNK_LENGTH):
            chunk = {keyword: _slice_rows(column, start) for keyword, column in columns.items()}
            self._native.update(chunk["phi"], chunk["next_phi"], chunk, start)

    def predict(self, phi: Any) -> NDArray[np.float64]:
        """The value of each row of `phi`, which has any form that `update` takes.

        Example:
            >>> learner = gtd.Learner("td", feature_count=2, alpha=0.1, initial_theta=[1, 2])
            >>> learner.predict([[1.0, 0.0], [1.0, 1.0]])
            array([1., 3.])
        """
        self._choose_store(phi)
        return self._native.predict(self._convert_features("phi", phi))

    def end_episode(self) -> None:
        """Ends the episode at a time limit, which clears the traces."""
        self._native.end_episode()

    def set_step_sizes(self, alpha: float, eta: float | None = None) -> None:
        """Changes the step sizes from the next step on. `eta` is the constructor's by default."""
        self._native.set_step_sizes(alpha, eta)
        self._step_sizes = (alpha, eta)

    @property
    def theta(self) -> NDArray[np.float64]:
        """A copy of the weights."""
        return np.asarray(self._native.get_weights("theta"))

    @property
    def y(self) -> NDArray[np.float64]:
        """A copy of the auxiliary weights, which the literature often calls w."""
        return np.asarray(self._native.get_weights("y"))

    @property
    def mean_theta(self) -> NDArray[np.float64] | None:
        """The mean of the iterates, if the learner averages."""
        weights: NDArray[np.float64] | None = self._native.get_weights("mean_theta")
        return weights

    @property
    def steps(self) -> int:
        """The number of steps taken."""
        return self._native.count_steps()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_native": self._native.save_checkpoint()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _native=_native.Learner(state["_keywords"]))
        self._native.restore_checkpoint(state["_native"])

    def __repr__(self) -> str:
        return (
            "Learner({algorithm!r}, {feature_count}, {alpha})".format(**self._keywords) + f" after {self.steps} steps"
        )
