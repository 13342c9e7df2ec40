"""Vectorised environments with numeric observations, their logs and rollouts, and the studies of the manual."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Log: TypeAlias = dict[str, Array]
# The next states, the rewards, and whether each episode terminates.
Outcome: TypeAlias = tuple[Array, Array, Array]


@dataclass
class Environment:
    reset: Callable[[np.random.Generator, int], Array]
    step: Callable[[np.random.Generator, Array, Array], Outcome]
    observe: Callable[[Array], Array] = lambda states: states


def step_cart_pole(rng: np.random.Generator, states: Array, actions: Array) -> Outcome:
    x, velocity, angle, spin = states.T
    sine, cosine = np.sin(angle), np.cos(angle)
    push = (np.where(actions == 1, 10.0, -10.0) + 0.05 * spin**2 * sine) / 1.1
    angular = (9.8 * sine - cosine * push) / (0.5 * (4 / 3 - 0.1 * cosine**2 / 1.1))
    after = np.c_[
        x + 0.02 * velocity,
        velocity + 0.02 * (push - 0.05 * angular * cosine / 1.1),
        angle + 0.02 * spin,
        spin + 0.02 * angular,
    ]
    return after, np.ones(len(x)), (abs(after[:, 0]) > 2.4) | (abs(after[:, 2]) > 0.2095)


def step_mountain_car(rng: np.random.Generator, states: Array, actions: Array) -> Outcome:
    velocity = np.clip(states[:, 1] + 0.001 * (actions - 1) - 0.0025 * np.cos(3 * states[:, 0]), -0.07, 0.07)
    position = np.clip(states[:, 0] + velocity, -1.2, 0.6)
    velocity = np.where((position == -1.2) & (velocity < 0), 0, velocity)
    return np.c_[position, velocity], -np.ones(len(states)), position >= 0.5


def step_pendulum(rng: np.random.Generator, states: Array, actions: Array) -> Outcome:
    angle, spin = states.T
    torque, wrapped = 2.0 * np.clip(actions - 1, -1, 1), (angle + np.pi) % (2 * np.pi) - np.pi
    after = np.clip(spin + 0.05 * (15 * np.sin(angle) + 3 * torque), -8, 8)
    return (
        np.c_[angle + 0.05 * after, after],
        -(wrapped**2 + 0.1 * spin**2 + 0.001 * torque**2),
        np.zeros(len(states), bool),
    )


def step_trial(rng: np.random.Generator, states: Array, actions: Array) -> Outcome:
    """Activity, fatigue from prompts, mood, and two covariates that do not matter."""
    noise = rng.normal(size=states.shape)
    activity, fatigue, mood = states[:, :3].T
    effect = actions * (1.2 - 0.9 * np.tanh(fatigue) + 0.3 * mood)
    after = np.c_[
        0.6 * activity + 0.4 * effect + 0.5 * noise[:, 0],
        0.85 * fatigue + 0.3 * actions + 0.15 * noise[:, 1],
        0.7 * mood - 0.1 * fatigue + 0.5 * noise[:, 2],
        0.5 * states[:, 3:] + noise[:, 3:],
    ]
    return after, after[:, 0] - 0.2 * fatigue**2 + 0.5 * rng.normal(size=len(states)), np.zeros(len(states), bool)


def step_inventory(rng: np.random.Generator, states: Array, actions: Array) -> Outcome:
    """Stock and the level of demand. An order adds 0, 4 or 8."""
    stock, level = np.minimum(states[:, 0] + 4 * actions, 20), states[:, 1]
    sales = np.minimum(stock, rng.gamma(4, np.exp(level)))
    after = np.c_[stock - sales, 0.8 * level + 0.2 * rng.normal(size=len(level))]
    return after, 3 * sales - 4 * actions - 2.0 * (actions > 0) - 0.2 * after[:, 0], np.zeros(len(level), bool)


def step_subscription(rng: np.random.Generator, states: Array, actions: Array) -> Outcome:
    """Engagement and habituation to discounts. A subscriber may leave."""
    engagement = (
        0.9 * states[:, 0]
        + 0.25 * actions * (1 - 0.5 * np.tanh(states[:, 1]))
        - 0.05
        + 0.3 * rng.normal(size=len(states))
    )
    has_left = rng.random(len(states)) < 1 / (1 + np.exp(3.5 + 1.5 * engagement))
    return np.c_[engagement, 0.9 * states[:, 1] + 0.2 * actions], 1 - 0.4 * actions, has_left


def step_glucose(rng: np.random.Generator, states: Array, actions: Array) -> Outcome:
    meal = (rng.random(len(states)) < 0.2) * rng.gamma(6, 8, len(states))
    glucose = (
        170 + 0.9 * (states[:, 0] - 170) + 0.5 * states[:, 1] - 9 * states[:, 2] + 6 * rng.normal(size=len(states))
    )
    reward = -(np.maximum(80 - glucose, 0) ** 2 + np.maximum(glucose - 140, 0) ** 1.35) / 30
    return (
        np.c_[glucose, 0.5 * states[:, 1] + meal, 0.5 * states[:, 2] + 0.6 * actions],
        reward,
        np.zeros(len(states), bool),
    )


def step_queue(rng: np.random.Generator, states: Array, actions: Array) -> Outcome:
    """Backlog, the level of arrivals and wear. The action chooses among three speeds of service."""
    backlog, level, wear = states.T
    arrivals = rng.poisson(2 * np.exp(level))
    service = (1 + 1.5 * actions) * np.exp(-0.5 * wear)
    after = np.c_[
        np.clip(backlog + arrivals - service, 0, 30),
        0.9 * level + 0.12 * rng.normal(size=len(level)),
        0.9 * wear + 0.04 * actions**2,
    ]
    return after, -0.3 * after[:, 0] - 0.5 * actions, np.zeros(len(level), bool)


def step_thermostat(rng: np.random.Generator, states: Array, actions: Array) -> Outcome:
    """Indoor and outdoor temperature. The action is the heater's power, which saturates."""
    indoor, outdoor = states.T
    power = np.clip(actions, 0, 4)
    after = np.c_[
        indoor + 0.1 * (outdoor - indoor) + 0.8 * power + 0.3 * rng.normal(size=len(indoor)),
        8 + 0.9 * (outdoor - 8) + rng.normal(size=len(indoor)),
    ]
    return after, -abs(after[:, 0] - 20) - 0.4 * power, np.zeros(len(indoor), bool)


def step_puddle(rng: np.random.Generator, states: Array, actions: Array) -> Outcome:
    """A position in the unit square, with a costly puddle in the middle and a goal in one corner."""
    moves = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])[actions]
    after = np.clip(states + 0.08 * moves + 0.02 * rng.normal(size=states.shape), 0, 1)
    depth = np.maximum(0.25 - np.hypot(after[:, 0] - 0.5, after[:, 1] - 0.5), 0)
    return after, -1 - 30 * depth, after.sum(1) > 1.8


def step_fishery(rng: np.random.Generator, states: Array, actions: Array) -> Outcome:
    """The stock, which grows logistically, and the log of the price. The action chooses among three shares to catch."""
    stock, log_price = states.T
    catch = 0.1 * actions * stock
    growth = 0.3 * stock * (1 - stock) + 0.03 * stock * rng.normal(size=len(stock))
    after = np.c_[np.clip(stock - catch + growth, 0.01, 1.5), 0.8 * log_price + 0.2 * rng.normal(size=len(stock))]
    return after, 10 * catch * np.exp(log_price) - 0.1 * actions, np.zeros(len(stock), bool)


FISHERY = Environment(lambda rng, n: np.c_[rng.uniform(0.2, 1, n), 0.3 * rng.normal(size=n)], step_fishery)
QUEUE = Environment(
    lambda rng, n: np.c_[rng.uniform(0, 8, n), 0.25 * rng.normal(size=n), rng.uniform(0, 0.5, n)], step_queue
)
THERMOSTAT = Environment(lambda rng, n: np.c_[rng.normal(18, 2, n), rng.normal(8, 2, n)], step_thermostat)
PUDDLE = Environment(lambda rng, n: rng.uniform(0, 0.3, (n, 2)), step_puddle)
CART_POLE = Environment(lambda rng, n: rng.uniform(-0.05, 0.05, (n, 4)), step_cart_pole)
MOUNTAIN_CAR = Environment(lambda rng, n: np.c_[rng.uniform(-0.6, -0.4, n), np.zeros(n)], step_mountain_car)
PENDULUM = Environment(
    lambda rng, n: rng.uniform(-1, 1, (n, 2)) * [np.pi, 1],
    step_pendulum,
    lambda s: np.c_[np.cos(s[:, 0]), np.sin(s[:, 0]), s[:, 1]],
)
TRIAL = Environment(lambda rng, n: rng.normal(size=(n, 5)) * [0.7, 0.3, 0.7, 1, 1], step_trial)
INVENTORY = Environment(lambda rng, n: np.c_[rng.uniform(0, 10, n), 0.3 * rng.normal(size=n)], step_inventory)
GLUCOSE = Environment(
    lambda rng, n: np.c_[rng.normal(150, 25, n), rng.exponential(15, n), rng.uniform(0, 1.5, n)], step_glucose
)
SUBSCRIPTION = Environment(lambda rng, n: np.c_[0.7 * rng.normal(size=n), np.zeros(n)], step_subscription)


@dataclass
class Greedy:
    choose: Callable[[Array], Array]
    action_count: int
    epsilon: float = 0.0

    def compute_probabilities(self, states: Array) -> Array:
        return np.asarray(
            np.eye(self.action_count)[self.choose(states).astype(int)] * (1 - self.epsilon)
            + self.epsilon / self.action_count
        )

    def draw_actions(self, rng: np.random.Generator, states: Array) -> Array:
        return np.asarray(
            (rng.random(len(states))[:, None] > self.compute_probabilities(states).cumsum(1)[:, :-1]).sum(1)
        )

    def compute_density(self, states: Array, actions: Array) -> Array:
        return self.compute_probabilities(states)[np.arange(len(states)), actions]


@dataclass
class Gaussian:
    choose: Callable[[Array], Array]
    deviation: float = 0.0

    def draw_actions(self, rng: np.random.Generator, states: Array) -> Array:
        return self.choose(states) + self.deviation * rng.normal(size=len(states))

    def compute_density(self, states: Array, actions: Array) -> Array:
        return np.asarray(np.exp(-(((actions - self.choose(states)) / self.deviation) ** 2) / 2) / self.deviation)


@dataclass
class Study:
    env: Environment
    behaviour: Greedy | Gaussian
    target: Greedy | Gaussian
    gamma: float
    episode_count: int
    time_limit: int
    horizon: int | None = None
    is_identified: bool = True


def choose_pendulum(s: Array) -> Array:
    angle = (s[:, 0] + np.pi) % (2 * np.pi) - np.pi
    energy = s[:, 1] ** 2 / 2 + 15 * (np.cos(angle) - 1)
    return 1 + np.where(abs(angle) < 0.45, -np.sign(angle + 0.2 * s[:, 1]), np.sign(-energy * s[:, 1] + 1e-9))


def compute_true_value(study: Study, count: int = 20_000, seed: int = 999) -> tuple[float, float]:
    """The target's value by rollouts, and its standard error."""
    rng = np.random.default_rng(seed)
    states, total, index = study.env.reset(rng, count), np.zeros(count), np.arange(count)
    for t in range(study.horizon or int(np.log(1e-4) / np.log(study.gamma))):
        states, rewards, terminated = study.env.step(rng, states, study.target.draw_actions(rng, states))
        total[index] += study.gamma**t * rewards
        states, index = states[~terminated], index[~terminated]
        if not len(index):
            break
    return total.mean(), total.std() / np.sqrt(count)


def sample_log(study: Study, seed: int) -> Log:
    """Columns in episode order. Policies read `state`, and an estimator may read only `observation`."""
    rng, steps = np.random.default_rng(seed), []
    states, index = study.env.reset(rng, study.episode_count), np.arange(study.episode_count)
    for t in range(study.time_limit):
        actions = study.behaviour.draw_actions(rng, states)
        after, rewards, terminated = study.env.step(rng, states, actions)
        steps.append(
            {
                "episode": index,
                "step": np.full(len(index), t),
                "state": states,
                "action": actions,
                "reward": rewards,
                "next_state": after,
                "terminated": terminated,
                "truncated": ~terminated & (t == study.time_limit - 1),
                "behaviour_prob": study.behaviour.compute_density(states, actions),
            }
        )
        states, index = after[~terminated], index[~terminated]
        if not len(index):
            break
    log = {key: np.concatenate([step[key] for step in steps]) for key in steps[0]}
    order = np.argsort(log["episode"], kind="stable")
    log = {key: column[order] for key, column in log.items()}
    return log | {
        "observation": study.env.observe(log["state"]),
        "next_observation": study.env.observe(log["next_state"]),
    }


def choose_balance(s: Array) -> Array:
    return s[:, 2] + 0.5 * s[:, 3] + 0.02 * s[:, 0] + 0.06 * s[:, 1] > 0


def choose_pump(s: Array) -> Array:
    return 2 * (s[:, 1] >= 0)


def make_constant(action: int) -> Callable[[Array], Array]:
    return lambda states: np.full(len(states), action)


def keep_columns(env: Environment, columns: list[int]) -> Environment:
    return Environment(env.reset, env.step, lambda states: states[:, columns])


COIN, ALWAYS = Greedy(make_constant(0), 2, 1.0), Greedy(make_constant(1), 2)
BY_ANGLE, DOSING = Greedy(lambda s: s[:, 2] > 0, 2), Greedy(make_constant(1), 3, 0.9)
STUDIES = {
    "cart-pole greedy": Study(CART_POLE, Greedy(choose_balance, 2, 0.7), Greedy(choose_balance, 2), 0.98, 300, 200),
    "cart-pole worse": Study(CART_POLE, Greedy(choose_balance, 2, 0.7), BY_ANGLE, 0.98, 300, 200),
    "cart-pole uniform": Study(CART_POLE, Greedy(choose_balance, 2, 0.4), COIN, 0.99, 100, 200),
    "cart-pole from uniform": Study(CART_POLE, COIN, Greedy(choose_balance, 2, 0.5), 0.98, 800, 200),
    "mountain-car": Study(MOUNTAIN_CAR, Greedy(choose_pump, 3, 0.4), Greedy(choose_pump, 3), 0.99, 120, 400),
    "pendulum": Study(PENDULUM, Greedy(choose_pendulum, 3, 0.5), Greedy(choose_pendulum, 3), 0.95, 200, 100),
    "pendulum continuous": Study(
        PENDULUM, Gaussian(choose_pendulum, 0.8), Gaussian(lambda s: 0.4 + 0.6 * choose_pendulum(s)), 0.95, 200, 100
    ),
    "trial always": Study(TRIAL, COIN, ALWAYS, 0.95, 100, 200),
    "trial never": Study(TRIAL, COIN, Greedy(make_constant(0), 2), 0.95, 100, 200),
    "trial rule": Study(TRIAL, COIN, Greedy(lambda s: s[:, 1] < 0.6 + 0.3 * s[:, 2], 2), 0.95, 100, 200),
    "trial horizon": Study(TRIAL, COIN, Greedy(lambda s: s[:, 1] < 0.6 + 0.3 * s[:, 2], 2), 1.0, 600, 30, horizon=30),
    "inventory": Study(
        INVENTORY, Greedy(make_constant(0), 3, 1.0), Greedy(lambda s: 2 * (s[:, 0] < 5), 3), 0.97, 100, 200
    ),
    "subscription": Study(
        SUBSCRIPTION, Greedy(make_constant(0), 2, 0.7), Greedy(lambda s: s[:, 0] < 0.3, 2), 0.98, 800, 100
    ),
    "glucose": Study(
        GLUCOSE, DOSING, Greedy(lambda s: 1 * (s[:, 0] > 115) + (s[:, 0] + 2 * s[:, 1] > 190), 3), 0.95, 150, 150
    ),
    "hidden velocity": Study(keep_columns(CART_POLE, [0, 2]), COIN, BY_ANGLE, 0.98, 800, 200, is_identified=False),
    "hidden fatigue": Study(keep_columns(TRIAL, [0, 2, 3]), COIN, ALWAYS, 0.95, 100, 200, is_identified=False),
    "hidden insulin": Study(
        keep_columns(GLUCOSE, [0, 1]), DOSING, Greedy(make_constant(2), 3), 0.95, 150, 150, is_identified=False
    ),
    "goal never reached": Study(
        MOUNTAIN_CAR, Greedy(choose_pump, 3, 1.0), Greedy(choose_pump, 3), 0.99, 100, 200, is_identified=False
    ),
    "fatigue never reached": Study(
        TRIAL, Greedy(make_constant(0), 2, 0.2), ALWAYS, 0.95, 100, 200, is_identified=False
    ),
    "queue": Study(
        QUEUE, Greedy(make_constant(1), 3, 0.8), Greedy(lambda s: 1 * (s[:, 0] > 2) + (s[:, 0] > 8), 3), 0.95, 200, 100
    ),
}
# The allowance was not calibrated on these.
HELD_OUT_STUDIES = {
    "fishery": Study(
        FISHERY,
        Greedy(make_constant(1), 3, 0.9),
        Greedy(lambda s: 2 * (s[:, 0] * np.exp(s[:, 1]) > 0.6), 3),
        0.95,
        200,
        100,
    ),
    "thermostat": Study(
        THERMOSTAT,
        Gaussian(lambda s: 1.5 + 0.1 * (19 - s[:, 0]), 0.8),
        Gaussian(lambda s: 1.5 + 0.5 * (20 - s[:, 0]).clip(-2, 2)),
        0.9,
        200,
        100,
    ),
    "puddle": Study(
        PUDDLE,
        Greedy(lambda s: 1 * (s[:, 1] < s[:, 0]), 4, 0.7),
        Greedy(lambda s: 1 * (s[:, 0] > 0.75), 4),
        0.97,
        400,
        200,
    ),
}
