import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import policysearch as ps
from policysearch.envs import PROBLEMS
from policysearch.simulation.vector_env import VectorEnv


@pytest.mark.parametrize(("name", "settings"), [*((name, {}) for name in PROBLEMS), ("tamarisk", {"reaches": 63})])
def test_built_ins_pass_the_checker_and_mask_their_actions(name, settings):
    env = gymnasium.make(f"policysearch/{name}-v0", **settings).unwrapped
    check_env(env, skip_render_check=True)
    for action in range(getattr(env.action_space, "n", 0)):
        mask = env.reset(seed=1)[1]["action_mask"]
        assert env.step(action)[4]["changed"] != mask[action]


def test_an_environment_has_the_values_of_its_problem():
    env, river = (
        gymnasium.make("policysearch/tamarisk-v0", reaches=3, discount=0.5),
        ps.Tamarisk(reaches=3, discount=0.5),
    )
    returns = np.zeros(400)
    for episode in range(len(returns)):
        env.reset(seed=episode)
        for step in range(10):
            _, reward, terminated, truncated, _ = env.step(0)
            returns[episode] += 0.5**step * reward
        assert (terminated, truncated) == (False, True)
    assert returns.mean() == pytest.approx(ps.evaluate(river, ps.FixedRule(river, "do_nothing")).value, abs=3)


def test_a_time_limit_is_not_a_terminal_state():
    walkers = VectorEnv(ps.Gymnasium("CartPole-v1", time_limit=2), 0, range(4))
    moves = [walkers.step(np.zeros(4, int)) for _ in range(2)]
    assert moves[1].restarted.all()
    assert not moves[1].terminated.any()


def test_cart_pole_is_learned_and_repeats():
    problem = ps.Gymnasium("CartPole-v1", time_limit=50)
    one, two = (ps.search(problem, None, ps.ActorCritic(updates=200), max_steps=20_000, threads=n) for n in (1, 2))
    assert one.value == two.value > 45 > 30 > one.rules["random"].value


@pytest.mark.parametrize(
    ("name", "message"), [("Blackjack-v1x", "failed when it was made"), ("CartPol-v1", "Did you mean")]
)
def test_what_cannot_be_used(name, message):
    with pytest.raises(ps.PolicySearchError, match=message):
        ps.Gymnasium(name)
