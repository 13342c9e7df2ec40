"""A user's script, for `mypy --strict`. That also fails if a line with an ignore comment has no error."""

from typing import assert_type

import numpy as np
from numpy.typing import NDArray

import gtd


def use_results() -> None:
    assert_type(gtd.describe("baird").xi, NDArray[np.float64])
    assert_type(gtd.bound("baird", steps=1e6).moment.rmspbe, float | None)
    assert_type(gtd.verify("baird", bound=["sound"]).checks[0].measures.rmspbe.start, float)
    assert_type(gtd.compare("baird", alpha="2^-4..2^0").results[0].lambda_, float)
    assert_type(gtd.Learner("td", 1, 0.1).step(np.ones(1), np.float32(1), np.ones(1), 0.9), float)


def make_mistakes() -> None:
    print(gtd.describe("baird").start_valeu)  # type: ignore[attr-defined]
    gtd.verify("baird", step=10)  # type: ignore[call-arg]
    gtd.bound("baird", sampling="random")  # type: ignore[arg-type]
