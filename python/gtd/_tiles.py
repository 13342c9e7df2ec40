"""Binary features for continuous states."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import convert_numbers
from ._keywords import convert_keywords


class TileCoder:
    """Offset grids over a continuous state, with one active index in each. A `Learner` takes those indices.

    The constructor hashes the tiles of an unbounded space, so two may collide. `bounded` gives every tile its own
    index. The indices are those of the Rust `TileCoder`, on every platform.

    Args:
        tile_widths: The width of a tile along each of 1 to 8 coordinates.
        feature_count: The number of features, into which the tiles are hashed.
        tilings: The number of grids: 1 to 6, 8, 10, 12, 16, 32 or 64.

    Raises:
        ValueError: An argument is invalid.

    Example:
        >>> coder = gtd.TileCoder([0.25, 0.1], feature_count=4096, tilings=8)
        >>> learner = gtd.Learner("td", coder.feature_count, alpha=0.5 / 8, sparse=True)
        >>> phi = coder.indices([0.3, 0.0])
        >>> learner.step(phi, reward=1.0, next_phi=phi, discount=0.0)
        1.0
        >>> learner.predict(coder.indices([[0.3, 0.0], [5.0, 5.0]]))
        array([0.5, 0. ])
    """

    def __init__(self, tile_widths: ArrayLike, feature_count: int, *, tilings: int) -> None:
        self.__setstate__({"tile_widths": tile_widths, "feature_count": feature_count, "tilings": tilings})

    @classmethod
    def bounded(cls, ranges: ArrayLike, tile_counts: Sequence[int] | NDArray[np.int64], *, tilings: int) -> Self:
        """A coder without collisions, for which a state outside `ranges` is an error.

        Args:
            ranges: (minimum, maximum) for each coordinate.
            tile_counts: The number of tiles across each range.
            tilings: The number of grids.

        Example:
            >>> coder = gtd.TileCoder.bounded([(-1.2, 0.6), (-0.07, 0.07)], [8, 8], tilings=8)
            >>> coder.feature_count
            648
        """
        coder = cls.__new__(cls)
        coder.__setstate__({"ranges": ranges, "tile_counts": tile_counts, "tilings": tilings})
        return coder

    @property
    def feature_count(self) -> int:
        """The number of features, which is above every index."""
        return self._native.feature_count

    def indices(self, states: ArrayLike) -> NDArray[np.int64]:
        """The active index in each tiling: a vector for one state, or a row for each row of a 2-D array.

        Example:
            >>> gtd.TileCoder.bounded([(0, 1)], [2], tilings=2).indices([[0.0], [0.3], [1.0]])
            array([[0, 3],
                   [0, 4],
                   [2, 5]])
        """
        array = convert_numbers("states", states, None)
        if array.shape[-1:] != (self._native.coordinate_count,):
            raise ValueError(f"expected {self._native.coordinate_count} coordinates in states, got shape {array.shape}")
        return self._native.compute_indices(array.ravel()).reshape((*array.shape[:-1], self._keywords["tilings"]))

    def __getstate__(self) -> dict[str, Any]:
        return self._keywords

    def __setstate__(self, keywords: dict[str, Any]) -> None:
        self._keywords = convert_keywords(keywords)
        self._native = _native.TileCoder(self._keywords)

    def __repr__(self) -> str:
        constructor = "TileCoder.bounded" if "ranges" in self._keywords else "TileCoder"
        return f"{constructor}({', '.join(f'{name}={value!r}' for name, value in self._keywords.items())})"
