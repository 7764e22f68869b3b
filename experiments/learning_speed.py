"""Time to a policy within 2.6 % on Tamarisk, and the regret after equal time, beside stable-baselines3's PPO.

PPO runs on our Gymnasium environment in two forms: masked over whole plans, so that it never breaks the budget, and
with a treatment for each reach. Its rewards are normalised and its episodes short, which both help it. Scoring is
exact, and not timed. Both sides have one thread, which is PPO's fastest here.
"""

import time
from statistics import median

import numpy as np
import torch
from gymnasium.wrappers import TimeLimit
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import policysearch as ps
from policysearch.envs import ProblemEnv

GOAL, PPO_STEPS, ENVS, ROLLOUT = 2.6, 200_000, 16, 256
RIVER = ps.Tamarisk()


def regret(model: PPO | MaskablePPO, env: ProblemEnv) -> float:
    states = RIVER.list_states()
    observations, menu = env.observations(states), RIVER.menu(states)
    if env.plans is None:
        plans = menu.best(2.0 * menu.marks(model.predict(observations, deterministic=True)[0].T) - 1)
    else:
        masks = np.array([menu.permits(plan[:, None].repeat(states.shape[1], 1)) for plan in env.plans.T]).T
        plans = env.plans[:, model.predict(observations, deterministic=True, action_masks=masks)[0]]
    table = ps.Table.from_pairs(RIVER, RIVER.mdp.find(np.arange(states.shape[1]), RIVER.actions.encode(plans)))
    return ps.evaluate(RIVER, table, method="iteration", threads=1).regret_percent


def train_ppo(by_site: bool) -> tuple[float, float, float]:
    """The seconds to the goal, the seconds in all, and the least regret."""
    envs = VecNormalize(
        DummyVecEnv([lambda: TimeLimit(ProblemEnv(RIVER, by_site), 12)] * ENVS), norm_obs=False, gamma=0.9
    )
    model = (PPO if by_site else MaskablePPO)("MlpPolicy", envs, 1e-3, ROLLOUT, 256, gamma=0.9, gae_lambda=0.8, seed=0)
    seconds, reached, least = 0.0, np.inf, np.inf
    while model.num_timesteps < PPO_STEPS:
        start = time.perf_counter()
        model.learn(ENVS * ROLLOUT, reset_num_timesteps=False)
        seconds += time.perf_counter() - start
        if (least := min(least, regret(model, ProblemEnv(RIVER, by_site)))) <= GOAL:
            reached = min(reached, seconds)
    print(
        f"PPO {'by reach' if by_site else 'masked'}: the goal after {reached:.1f} s; at best {least:.2f} % in {seconds:.0f} s",
        flush=True,
    )
    return reached, seconds, least


def main() -> None:
    torch.set_num_threads(1)
    reached, seconds, _ = min(train_ppo(by_site) for by_site in (False, True))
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
