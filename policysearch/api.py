"""Everything that `import policysearch` offers. It imports neither Hydra nor MLflow."""

from policysearch.abstraction.bins import QD, AStarD
from policysearch.abstraction.cliques import QEpsilonILP
from policysearch.abstraction.epsilon import QEpsilonGreedy
from policysearch.abstraction.kmeans import KMeans
from policysearch.abstraction.min_gap import MinGap
from policysearch.abstraction.rules import Rules
from policysearch.commands.advise import Advice, advise
from policysearch.commands.compare import Comparison, compare
from policysearch.commands.estimate import Estimated, estimate
from policysearch.commands.evaluate import evaluate
from policysearch.commands.reduce import Reduced, reduce
from policysearch.commands.report import report
from policysearch.commands.rerun import rerun
from policysearch.commands.search import search
from policysearch.commands.solve import solve
from policysearch.commands.ui import sync
from policysearch.core.actions import ActionMask, ActionSpace, AllowedActions, NamedActions
from policysearch.core.levers import Levers
from policysearch.core.mdp import KnownMDP, Pairs, TabularMDP
from policysearch.core.network import Sites
from policysearch.core.objective import AverageReward, Discounted, FiniteHorizon, Objective, TotalReward
from policysearch.core.policy import DifferentiablePolicy, Parameter, ParametricPolicy, Policy
from policysearch.core.problem import FiniteProblem, KnownProblem, Problem, Step
from policysearch.core.random import Draws
from policysearch.core.risk import RiskLimit
from policysearch.core.site_conditions import SiteReading
from policysearch.core.site_features import SiteFeatures, Weight
from policysearch.core.sites import SiteProblem
from policysearch.core.treatments import AllowedTreatments, SiteActions
from policysearch.core.variables import NoSuchStateError, Variable
from policysearch.ecosystems.fire import Fire
from policysearch.ecosystems.fishery import Fishery
from policysearch.ecosystems.islands.model import IslandNetwork
from policysearch.ecosystems.reserve import Reserve
from policysearch.ecosystems.sea_otter import SeaOtter
from policysearch.ecosystems.tamarisk import Lookahead, River, Tamarisk
from policysearch.ecosystems.walleye import Walleye
from policysearch.ecosystems.wolves import Wolves
from policysearch.errors import DivergedError, NoAnswerError, NotConvergedError, PolicySearchError
from policysearch.optimizers.actor_critic import A3C, ActorCritic
from policysearch.optimizers.auto import AutoOptimizer
from policysearch.optimizers.cma_es import CMAES
from policysearch.optimizers.gp_ei import GPEI
from policysearch.optimizers.q_learning import QLearning
from policysearch.optimizers.random_search import RandomSearch
from policysearch.optimizers.reinforce import Reinforce
from policysearch.optimizers.rule_search import RuleSearch
from policysearch.optimizers.smac import SMAC
from policysearch.planning.auto import AutoSolver
from policysearch.planning.backward import BackwardInduction
from policysearch.planning.iteration import ModifiedPolicyIteration, PolicyIteration, ValueIteration
from policysearch.planning.linear_program import LinearProgram
from policysearch.policies import (
    MLP,
    Constant,
    ControlRule,
    Escapement,
    FixedRule,
    Greedy,
    Linear,
    Priority,
    RuleList,
    Table,
    Threshold,
    load_policy,
    save_policy,
)
from policysearch.problems.files.export import export
from policysearch.problems.files.model import from_files
from policysearch.problems.gym.model import Gymnasium
from policysearch.problems.program.model import from_program
from policysearch.problems.simulator.model import from_simulator
from policysearch.problems.simulator.sites.model import from_sites
from policysearch.problems.tabular.arrays import from_arrays
from policysearch.problems.tabular.function import from_function
from policysearch.runs.folder import save_run
from policysearch.runs.results import Result
from policysearch.simulation.checks import check_problem
