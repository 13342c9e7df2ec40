#!/usr/bin/env python3
"""Measures `gtd fit --markov` on the studies of environments.py, and prints Markdown tables.

usage: run.py coverage LOG_COUNT [SCALE [REGEX]]   values, misses and widths; SCALE multiplies each log's rows
       run.py reference LOG_COUNT [REGEX]          the numpy reference's half-widths
       run.py fqe LOG_COUNT [REGEX]                the error of d3rlpy's fitted Q evaluation
       run.py speed                                time and memory, beside the numpy reference

It runs the release build of `gtd`, or the one that the variable GTD names.
"""

import dataclasses
import json
import multiprocessing
import os
import pathlib
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl
from environments import HELD_OUT_STUDIES, STUDIES, Gaussian, Log, Study, compute_true_value, sample_log

GTD = os.environ.get("GTD", str(pathlib.Path(__file__).parents[2] / "target/release/gtd"))

# The allowance was calibrated on the seeds below this.
FIRST_SEED = 100

# An interval needs this many episodes, so a smaller log has shorter ones.
MIN_EPISODES = 20


def list_forms(study: Study) -> list[str]:
    return ["continuous"] if isinstance(study.target, Gaussian) else ["ratios", "actions"]


def scale_study(study: Study, scale: float) -> Study:
    episode_count = scale * study.episode_count
    time_limit = int(study.time_limit * min(1, episode_count / MIN_EPISODES))
    return dataclasses.replace(study, episode_count=max(int(episode_count), MIN_EPISODES), time_limit=time_limit)


def write_log(study: Study, log: Log, form: str, path: str) -> None:
    columns = {name: log[name] for name in ("reward", "terminated", "truncated")}
    columns |= {"phi": log["observation"], "next_phi": log["next_observation"]}
    if isinstance(study.target, Gaussian):
        columns |= {"action_0": log["action"], "target_action_0": study.target.choose(log["state"])}
    elif form == "ratios":
        target_probabilities = study.target.compute_density(log["state"], log["action"])
        columns |= {"behaviour_prob": log["behaviour_prob"], "target_prob": target_probabilities}
    else:
        columns |= {"action": log["action"], "target_probs": study.target.compute_probabilities(log["state"])}
    frame = pl.DataFrame({name: np.ascontiguousarray(column) for name, column in columns.items()})
    frame.write_parquet(path, compression="uncompressed")


def build_command(study: Study, path: str) -> list[str]:
    horizon = ["--horizon", str(study.horizon)] if study.horizon else []
    return [GTD, "fit", path, "--gamma", str(study.gamma), "--markov", "--json", *horizon]


def fit_log(study: Study, seed: int) -> list[dict[str, Any]]:
    """The result in each form."""
    log = sample_log(study, seed)
    results = []
    with tempfile.NamedTemporaryFile() as file:
        for form in list_forms(study):
            write_log(study, log, form, file.name)
            output = subprocess.run(
                [*build_command(study, file.name), "--threads", "1"], capture_output=True, check=False
            )
            results.append(json.loads(output.stdout))
    return results


def fit_named_log(name: str, scale: float, seed: int) -> list[dict[str, Any]]:
    return fit_log(scale_study((STUDIES | HELD_OUT_STUDIES)[name], scale), seed)


def select_studies(pattern: str) -> Iterator[tuple[str, Study]]:
    return ((name, study) for name, study in (STUDIES | HELD_OUT_STUDIES).items() if re.search(pattern, name))


def summarise_results(results: list[dict[str, Any]], truth: float) -> str:
    given = [result for result in results if result["value"] is not None and result["interval"]]
    if not given:
        return "0 | 0 | | "
    lows, highs = np.array([result["interval"] for result in given]).T
    errors = np.array([result["value"] for result in given]) - truth
    miss_count = ((lows > truth) | (highs < truth)).sum()
    return f"{len(given)} | {miss_count} | {np.median(highs - lows) / 2:.3g} | {np.sqrt(np.mean(errors**2)):.2g}"


def print_coverage(log_count: int, scale: float, pattern: str) -> None:
    print("| study | truth | form | values | misses | median half-width | RMS error |\n" + "|---" * 7 + "|")
    with multiprocessing.get_context("spawn").Pool() as pool:
        for name, study in select_studies(pattern):
            truth = compute_true_value(study)[0]
            results = pool.starmap(fit_named_log, [(name, scale, FIRST_SEED + index) for index in range(log_count)], 1)
            for form, form_results in zip(list_forms(study), zip(*results, strict=True), strict=True):
                print(f"| {name} | {truth:.4g} | {form} | {summarise_results(list(form_results), truth)} |", flush=True)


def print_reference_widths(log_count: int, pattern: str) -> None:
    from reference import estimate_fitted

    for name, study in select_studies(pattern):
        for form in list_forms(study):
            seeds = range(FIRST_SEED, FIRST_SEED + log_count)
            results = [estimate_fitted(study, sample_log(study, seed), form != "actions", seed) for seed in seeds]
            half_widths = [result[2] - result[0] for result in results if not isinstance(result, str)]
            print(f"| {name} | {form} | {np.median(half_widths or [np.nan]):.3g} |", flush=True)


def print_fqe_errors(log_count: int, pattern: str) -> None:
    from fqe import estimate_with_d3rlpy

    for name, study in select_studies(pattern):
        if study.is_identified:
            seeds = range(FIRST_SEED, FIRST_SEED + log_count)
            values = np.array([estimate_with_d3rlpy(study, sample_log(study, seed)) for seed in seeds])
            print(f"| {name} | {np.sqrt(np.mean((values - compute_true_value(study)[0]) ** 2)):.2g} |", flush=True)


def measure_best_time(call: Callable[[], object]) -> float:
    times = []
    for _ in range(2):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def measure_command(study: Study, log: Log, form: str) -> tuple[float, float]:
    """The seconds that `gtd fit` takes on a Parquet file, and its peak memory in MB by GNU time."""
    with tempfile.NamedTemporaryFile() as file:
        write_log(study, log, form, file.name)
        command = ["time", "--format", "%M", *build_command(study, file.name)]
        outputs: list[bytes] = []
        seconds = measure_best_time(
            lambda: outputs.append(subprocess.run(command, capture_output=True, check=False).stderr)
        )
    return seconds, int(outputs[0].split()[-1]) / 1000


def print_speed() -> None:
    from functools import partial

    from reference import estimate_fitted

    print("| study | form | gtd, seconds | numpy, seconds | ratio | MB | time for 10 times the rows | its MB |")
    print("|---" * 8 + "|")
    for name, form in [("trial rule", "ratios"), ("pendulum", "actions"), ("pendulum continuous", "continuous")]:
        study = scale_study(STUDIES[name], 5)
        log = sample_log(study, FIRST_SEED)
        seconds, megabytes = measure_command(study, log, form)
        numpy_seconds = measure_best_time(partial(estimate_fitted, study, log, form != "actions"))
        large_study = scale_study(study, 10)
        large_seconds, large_megabytes = measure_command(large_study, sample_log(large_study, FIRST_SEED), form)
        cells = f"{seconds:.2f} | {numpy_seconds:.2f} | {numpy_seconds / seconds:.2f} | {megabytes:.0f}"
        print(
            f"| {name} | {form} | {cells} | {large_seconds / seconds:.1f} times | {large_megabytes:.0f} |", flush=True
        )


def main() -> None:
    match sys.argv[1:]:
        case ["coverage", log_count, *rest]:
            print_coverage(int(log_count), float(rest[0]) if rest else 1, "".join(rest[1:]))
        case ["reference", log_count, *pattern]:
            print_reference_widths(int(log_count), "".join(pattern))
        case ["fqe", log_count, *pattern]:
            print_fqe_errors(int(log_count), "".join(pattern))
        case ["speed"]:
            print_speed()
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
