"""Off-policy policy evaluation with gradient temporal-difference learning.

`fit` estimates a policy's value from a log. `describe`, `bound`, `verify`, `compare` and `sample` take a `Problem`.
`gtd.results` has the classes of the results. `Learner` learns from transitions, and `TileCoder` makes features.
"""

from . import results
from ._experiments import bound, compare, describe, verify
from ._fit import fit
from ._learner import Learner
from ._native import VERSION
from ._problem import Problem
from ._result import Record, Result
from ._sample import sample
from ._tiles import TileCoder

__version__ = VERSION
__all__ = [
    "Learner",
    "Problem",
    "Record",
    "Result",
    "TileCoder",
    "bound",
    "compare",
    "describe",
    "fit",
    "results",
    "sample",
    "verify",
]
