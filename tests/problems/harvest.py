"""The manual's stock, and its optimum by Reed's theorem."""

import re
from pathlib import Path

import policysearch as ps

OPTIMUM = 1718.7
DOCS = Path(__file__).parents[2] / "docs"


def code_blocks(page):
    return re.findall(r"```\w+\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


REED, REED_YAML, SEARCH, EVALUATE, SURVEYED, SURVEYED_YAML = code_blocks("levers.md")
exec(REED + SURVEYED, documented := {})
REED_R = """
step <- function(state, action, ...) {
  catch <- min(state$biomass, action$quota)
  left <- state$biomass - catch
  list(state = list(biomass = max(0, left + 0.3 * left * (1 - left / 1000)) * rlnorm(1, -0.005, 0.1)), reward = catch)
}
"""


def reed(code=documented["step"], width=1500.0, discount=0.95, **settings):
    variables = {"biomass": [0.0, width]}
    return ps.from_simulator(code, variables, {"quota": [0.0, width]}, discount, start={"biomass": 750}, **settings)


def loss_percent(policy, episodes=300):
    """Against harvesting down to 413, on the same episodes."""
    best = ps.Escapement(policy.problem, theta={"escapement": 413})
    own, optimal = (ps.evaluate(policy.problem, one, episodes=episodes, seed=9).value for one in (policy, best))
    return 100 * (optimal - own) / OPTIMUM


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
