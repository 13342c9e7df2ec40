"""The declared attributes of results, against the documents that the libraries serialise."""

import types
import typing

import numpy as np
import pytest

import gtd
from gtd.results import Bounds, Plan


def matches_annotation(value, annotation):
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        return any(matches_annotation(value, argument) for argument in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin is list:
        return isinstance(value, list) and all(matches_annotation(item, arguments[0]) for item in value)
    if origin is np.ndarray:
        return isinstance(value, np.ndarray) and value.dtype == typing.get_args(arguments[1])[0]
    if isinstance(value, gtd.Record) and isinstance(value, annotation):
        check_record(value)
    return isinstance(value, int | float if annotation is float else annotation)


def check_record(record):
    annotations = typing.get_type_hints(type(record))
    assert set(record.to_dict()) <= {name.removesuffix("_") for name in annotations}, type(record)
    for name, annotation in annotations.items():
        assert matches_annotation(getattr(record, name), annotation), (type(record), name)


@pytest.mark.parametrize(
    "call",
    [
        lambda: gtd.describe("baird"),
        lambda: gtd.fit(gtd.sample("boyan", episodes=200), gamma=1, markov=True, target_column=["target_prob"] * 2),
        lambda: gtd.fit({"state": [0], "next_state": [1], "reward": [1], "rho": [1]}, gamma=0.5),
        lambda: gtd.bound("random-walk", target_rmspbe=0.01),
        lambda: gtd.bound(features=4, feature_max=1, reward_max=1, rho_max=2, gamma=0.9, radius=10),
        lambda: gtd.verify("baird", algorithm=["gtd2", "tdc"], steps=1000),
        lambda: gtd.compare("baird", algorithm=["td", "gtd", "lstd"], alpha=[0.001, 1], lambda_=[0, 0.5], runs=2),
    ],
)
def test_every_key_is_declared_with_its_type(call):
    check_record(call())


def test_a_key_without_a_declaration_is_kept():
    fields = {"steps": 3, "new_key": {"values": [1.5]}}
    plan = Plan(fields)
    assert plan.to_dict() == fields and plan.new_key.values[0] == 1.5 and plan.gap is None
    assert {"new_key", "gap"} <= set(dir(plan)) and issubclass(Bounds, gtd.Result)
    with pytest.raises(AttributeError, match="stesp"):
        _ = plan.stesp
