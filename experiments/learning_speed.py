"""Time to a policy within 2.6 % on Tamarisk, and the regret after equal time, beside stable-baselines3's PPO.

PPO runs on our Gymnasium environment, masked over whole plans so that it never breaks the budget. Its settings are the
best of four that were tried. Scoring is exact, and not timed. Both sides have one thread.
"""

import time
from statistics import median

import numpy as np
import torch
from gymnasium.wrappers import TimeLimit
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import policysearch as ps
from policysearch.envs import ProblemEnv

GOAL, PPO_STEPS, ENVS, ROLLOUT = 2.6, 200_000, 16, 256
RIVER = ps.Tamarisk()


def regret(model: MaskablePPO, envs: VecNormalize) -> float:
    env, states = ProblemEnv(RIVER), RIVER.list_states()
    masks = np.array([RIVER.menu(states).permits(plan[:, None].repeat(states.shape[1], 1)) for plan in env.plans.T]).T
    choices = model.predict(envs.normalize_obs(env.observations(states)), deterministic=True, action_masks=masks)[0]
    pairs = RIVER.mdp.find(np.arange(len(choices)), RIVER.actions.encode(env.plans[:, choices]))
    return ps.evaluate(RIVER, ps.Table.from_pairs(RIVER, pairs), method="iteration", threads=1).regret_percent


def train_ppo() -> tuple[float, float]:
    """The seconds to the goal, and in all."""
    envs = VecNormalize(DummyVecEnv([lambda: TimeLimit(ProblemEnv(RIVER), 5)] * ENVS), gamma=0.9)
    model = MaskablePPO("MlpPolicy", envs, 1e-3, ROLLOUT, 256, gamma=0.9, gae_lambda=0.5, seed=0)
    seconds, reached, least = 0.0, np.inf, np.inf
    while model.num_timesteps < PPO_STEPS:
        start = time.perf_counter()
        model.learn(ENVS * ROLLOUT, reset_num_timesteps=False)
        seconds += time.perf_counter() - start
        if (least := min(least, regret(model, envs))) <= GOAL:
            reached = min(reached, seconds)
    print(f"PPO: the goal after {reached:.1f} s; at best {least:.2f} % in {seconds:.0f} s", flush=True)
    return reached, seconds


def main() -> None:
    torch.set_num_threads(1)
    reached, seconds = train_ppo()
    for steps in 25_000 * 2 ** np.arange(8):
        runs = [
            ps.search(RIVER, None, ps.ActorCritic(updates=steps // 1000), max_steps=steps, seed=s, threads=1)
            for s in range(5)
        ]
        if median(run.regret_percent for run in runs) <= GOAL:
            break
    ours = median(run.seconds for run in runs)
    print(
        f"actor_critic: the goal in {steps:,} steps and {ours:.2f} s, {min(reached, seconds) / ours:.0f} x sooner",
        flush=True,
    )
    trial = ps.search(RIVER, ps.MLP(RIVER), ps.ActorCritic(updates=200), max_steps=1_000_000, threads=1)
    found = ps.search(
        RIVER, ps.MLP(RIVER), ps.ActorCritic(), max_steps=int(0.85e6 * seconds / trial.seconds), threads=1
    )
    print(f"actor_critic with mlp: {found.regret_percent:.2f} % in {found.seconds:.0f} s")


if __name__ == "__main__":
    main()
