"""Regret and seconds after equal steps on Tamarisk, beside stable-baselines3's masked PPO.

On equal inputs, both learners step our Gymnasium environment, see its raw variables, and choose among its masked
plans. The other rows show what our batched simulator and our features of a reach add. PPO's settings are the best of
four that were tried, and ours are the defaults. Each has one thread and the same seeds. Scoring is exact and untimed.
"""

import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import NamedTuple

import numpy as np
import torch
from gymnasium.wrappers import TimeLimit
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import policysearch as ps
from policysearch.envs import ProblemEnv
from policysearch.numerics.compute import Array
from policysearch.problems.gym import EpisodeState

ENVS, ROLLOUT = 16, 256
STEPS = 49 * ENVS * ROLLOUT  # about 200,000, in PPO's whole rollouts
SEEDS = range(3)

RIVER = ps.Tamarisk()
ENV = ProblemEnv(RIVER)
STATES = RIVER.list_states()
OBSERVATIONS = ENV.observations(STATES)
MASKS = np.array([RIVER.permits(STATES, plan[:, None].repeat(STATES.shape[1], 1)) for plan in ENV.plans.T]).T


class Outcome(NamedTuple):
    regret: float
    seconds: float


def regret(choices: Array) -> float:
    """Of the policy that takes these of the environment's plans, one for each state."""
    pairs = RIVER.mdp.find(np.arange(len(choices)), RIVER.actions.encode(ENV.plans[:, choices]))
    return ps.evaluate(RIVER, ps.Table.from_pairs(RIVER, pairs), method="iteration").regret_percent


def ppo(seed: int) -> Outcome:
    envs = VecNormalize(DummyVecEnv([lambda: TimeLimit(ProblemEnv(RIVER), 5)] * ENVS), gamma=0.9)
    model = MaskablePPO("MlpPolicy", envs, 1e-3, ROLLOUT, 256, gamma=0.9, gae_lambda=0.5, seed=seed)
    start = time.perf_counter()
    model.learn(STEPS)
    seconds = time.perf_counter() - start
    choices, _ = model.predict(envs.normalize_obs(OBSERVATIONS), deterministic=True, action_masks=MASKS)
    return Outcome(regret(choices), seconds)


def on_the_environment(seed: int) -> Outcome:
    problem = ps.Gymnasium("policysearch.envs:policysearch/tamarisk-v0", discount=0.9)
    found = ps.search(problem, ps.MLP(problem), ps.ActorCritic(), max_steps=STEPS, seed=seed, threads=1)
    sights = np.empty(len(MASKS), object)
    for state, (observation, mask) in enumerate(zip(OBSERVATIONS, MASKS, strict=True)):
        sights[state] = EpisodeState(observation, mask, None)
    return Outcome(regret(found.searched.policy.act(sights)), found.seconds)


def on_the_simulator(policy: ps.Policy, seed: int) -> Outcome:
    found = ps.search(RIVER, policy, ps.ActorCritic(), max_steps=STEPS, seed=seed, threads=1)
    return Outcome(found.summary()["searched_regret_percent"], found.seconds)


def main() -> None:
    torch.set_num_threads(1)
    learners: dict[str, Callable[[int], Outcome]] = {
        "PPO, raw variables, Gymnasium": ppo,
        "mlp, raw variables, Gymnasium": on_the_environment,
        "mlp, features, batched": partial(on_the_simulator, ps.MLP(RIVER)),
        "priority, features, batched": partial(on_the_simulator, ps.Priority(RIVER)),
    }
    ps.search(RIVER, ps.MLP(RIVER), ps.ActorCritic(), max_steps=1000)  # compiles the kernels
    medians = []
    for name, learn in learners.items():
        outcomes = [learn(seed) for seed in SEEDS]
        regrets = ", ".join(f"{outcome.regret:.2f}" for outcome in outcomes)
        medians.append(median(outcome.seconds for outcome in outcomes))
        print(f"{name:<32}regret {regrets} %; {medians[-1]:.1f} s, {medians[0] / medians[-1]:.1f} x PPO", flush=True)


if __name__ == "__main__":
    main()
