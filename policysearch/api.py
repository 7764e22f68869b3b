"""Everything that `import policysearch` offers. It imports neither Hydra nor MLflow."""

from policysearch.abstraction.bins import QD, AStarD
from policysearch.abstraction.cliques import QEpsilonILP
from policysearch.abstraction.epsilon import QEpsilonGreedy
from policysearch.abstraction.kmeans import KMeans
from policysearch.abstraction.min_gap import MinGap
from policysearch.abstraction.rules import Rules
from policysearch.core.errors import DivergedError, NoAnswerError, NotConvergedError, PolicySearchError
from policysearch.core.policy import DifferentiablePolicy, Parameter, ParametricPolicy, Policy
from policysearch.optimizers.actor_critic import A3C, ActorCritic
from policysearch.optimizers.cma_es import CMAES
from policysearch.optimizers.gp_ei import GPEI
from policysearch.optimizers.q_learning import QLearning
from policysearch.optimizers.random_search import RandomSearch
from policysearch.optimizers.reinforce import Reinforce
from policysearch.optimizers.smac import SMAC
from policysearch.planning.auto import AutoSolver
from policysearch.planning.backward import BackwardInduction
from policysearch.planning.iteration import ModifiedPolicyIteration, PolicyIteration, ValueIteration
from policysearch.planning.linear_program import LinearProgram
from policysearch.policies import (
    MLP,
    Escapement,
    FixedRule,
    Greedy,
    Linear,
    Lookahead,
    Priority,
    Table,
    Threshold,
    load_policy,
    save_policy,
)
from policysearch.problems.arrays import from_arrays
from policysearch.problems.cases.fire import Fire
from policysearch.problems.cases.fishery import Fishery
from policysearch.problems.cases.reserve import Reserve
from policysearch.problems.cases.sea_otter import SeaOtter
from policysearch.problems.cases.wolves import Wolves
from policysearch.problems.files.export import export
from policysearch.problems.files.model import from_files
from policysearch.problems.function import from_function
from policysearch.problems.gym import Gymnasium
from policysearch.problems.islands.model import IslandNetwork
from policysearch.problems.simulator import from_simulator
from policysearch.problems.tamarisk.model import Tamarisk
from policysearch.problems.tamarisk.river import River
from policysearch.runs.advise import Advice, advise
from policysearch.runs.compare import Comparison, compare
from policysearch.runs.estimate import Estimated, estimate
from policysearch.runs.evaluate import evaluate
from policysearch.runs.folder import save_run
from policysearch.runs.reduce import Reduced, reduce
from policysearch.runs.rerun import rerun
from policysearch.runs.results import Result
from policysearch.runs.search import search
from policysearch.runs.solve import solve
from policysearch.runs.ui import sync
from policysearch.simulation.checks import check_problem
