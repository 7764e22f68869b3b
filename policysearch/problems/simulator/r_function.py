"""A user's R functions, which an `Rscript` process serves. Each process of ours starts one, once; see r_worker.R."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from policysearch.core.problem import Step
from policysearch.core.random import Draws
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.problems.fields import Actions, Fields
from policysearch.problems.simulator.code import CodeFault, StepCode
from policysearch.usercode.processes import kill_family
from policysearch.usercode.scripts import RName

WORKER = Path(__file__).with_name("r_worker.R")
STDERR = 2
HEAP = {"R_NSIZE": "2M", "R_VSIZE": "64M"}  # at the start, unless the user has set them; it saves a fifth of the time
CHUNK = 512  # episodes in one request; with more, R spends its time collecting garbage


class RFunction:
    """Calls a function for each episode of a batch.

    Args:
        is_step: whether it is a step, which draws random numbers. Otherwise it answers yes or no.
    """

    def __init__(
        self, name: RName, settings: Mapping[str, Any], state: Fields, actions: Actions, is_step: bool
    ) -> None:
        self.name = name
        self.setup = {
            "script": str(name.script.path),
            "name": name.function,
            "is_step": is_step,
            "settings": _for_r(settings),
            "state": _categories(state),
            "levers": _categories(actions) if isinstance(actions, Fields) else None,
            "actions": None if isinstance(actions, Fields) else [_for_r(action) for action in actions],
        }
        self._lock = Lock()
        self._session: _Session | None = _Session(self.setup, name)

    def __getstate__(self) -> dict[str, Any]:
        return {"name": self.name, "setup": self.setup}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=Lock(), _session=None)

    def __call__(self, states: Array, actions: Array, seeds: Array, n_answers: int) -> Array:
        """The answers (n_answers, episodes). The episodes are the last axis of each argument."""
        answers = np.empty((n_answers, states.shape[1]))
        for first in range(0, states.shape[1], CHUNK):
            chunk = slice(first, first + CHUNK)
            parts = [states[:, chunk], actions[..., chunk], seeds[:, chunk].T]
            try:
                answers[:, chunk] = self._ask(parts[0].shape[1], parts, n_answers)
            except CodeFault as fault:
                raise CodeFault(str(fault), None if fault.episode is None else first + fault.episode) from None
        answers[np.isnan(answers)] = np.nan  # R's NA is a kind of NaN that NumPy would warn of
        return answers

    def _ask(self, count: int, parts: list[Array], n_answers: int) -> Array:
        request = np.concatenate([[count], *(part.ravel() for part in parts)], dtype=float)
        with self._lock:
            session = self._session or _Session(self.setup, self.name)
            self._session = None  # one that is cut off in mid-answer cannot be used again
            answers = session.ask(request.tobytes(), n_answers * count)
            self._session = session
        if isinstance(answers, CodeFault):
            raise answers
        return answers.reshape(n_answers, count)


class RStep(StepCode):
    """`step(state, action, ...)`, which gives list(state = , reward = ), with `ended` if it likes."""

    def __init__(self, name: RName, settings: Mapping[str, Any], state: Fields, actions: Actions) -> None:
        self.function = RFunction(name, settings, state, actions, is_step=True)

    def step(self, states: Array, actions: Array, draws: Draws) -> Step:
        seeds = np.ceil(draws.uniform(6) * (2**31 - 1))
        answers = self.function(states, actions, seeds, n_answers=len(states) + 2)
        unknown = np.isnan(answers[-1])
        if unknown.any():
            raise CodeFault("returned NA as ended; make it TRUE or FALSE", int(unknown.argmax()))
        return Step(answers[:-2], answers[-2], answers[-1] != 0)


def allowed_by_r(function: RFunction, n_actions: int, values: Array) -> Array:
    """`allowed(state, action)` for each action and episode."""
    episodes = values.shape[1]
    actions = np.arange(n_actions).repeat(episodes)
    no_seeds = np.empty((0, len(actions)))
    try:
        answers = function(np.tile(values, n_actions), actions, no_seeds, n_answers=1).reshape(n_actions, episodes)
    except CodeFault as fault:
        raise CodeFault(str(fault), fault.episode and fault.episode % episodes) from None
    unknown = np.isnan(answers).any(axis=0)
    if unknown.any():
        raise CodeFault("returned NA; make it TRUE or FALSE", int(unknown.argmax()))
    return answers != 0


class _Session:
    """One `Rscript` process. It connects to a port of this machine alone, so the user's code may print freely."""

    def __init__(self, setup: Mapping[str, Any], name: RName) -> None:
        import rdata

        program = shutil.which("Rscript")
        if program is None:
            raise PolicySearchError(f"{name} needs R, but Rscript was not found; install R, and put it on the PATH.")
        token = secrets.token_hex(16)
        with socket.create_server(("127.0.0.1", 0)) as server, tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "setup.rds"
            rdata.write_rds(file, {**setup, "port": server.getsockname()[1], "token": token})
            self.process = subprocess.Popen(
                [program, str(WORKER)],
                stdin=subprocess.DEVNULL,
                stdout=STDERR,
                env={**HEAP, **os.environ, "POLICYSEARCH_SETUP": str(file)},
                start_new_session=True,
            )
            opened = ExitStack()
            weakref.finalize(self, opened.close)
            opened.callback(_end, self.process)
            self.link = opened.enter_context(self._accept(server, token, name))
        self.replies = opened.enter_context(self.link.makefile("rb"))
        try:
            loaded = self.ask(b"", 0)
        except CodeFault as fault:
            loaded = fault
        if isinstance(loaded, CodeFault):
            raise PolicySearchError(f"Cannot load {name}: it {loaded}. R runs in {Path.cwd()}.")

    def _accept(self, server: socket.socket, token: str, name: RName) -> socket.socket:
        server.settimeout(0.1)
        while self.process.poll() is None:
            try:
                link, _ = server.accept()
                link.settimeout(5)
                if link.recv(len(token), socket.MSG_WAITALL) == token.encode():
                    link.settimeout(None)
                    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    return link
                link.close()
            except TimeoutError:
                continue
        raise PolicySearchError(f"Rscript ended before it could load {name}; check that R starts in this folder.")

    def ask(self, request: bytes, n_numbers: int) -> Array | CodeFault:
        """The reply's numbers, or the fault that R reports.

        Raises:
            CodeFault: if R has ended.
        """
        try:
            self.link.sendall(request)
            (failed_episode,) = self._read(1)
            if not failed_episode:
                return self._read(n_numbers)
            (length,) = self._read(1)
            message = self.replies.read(int(length)).decode(errors="replace")
        except OSError:
            raise CodeFault("made R quit or crash; run it in R to see why") from None
        return CodeFault(" ".join(message.split()), int(failed_episode) - 1)

    def _read(self, count: int) -> Array:
        numbers = np.empty(count)
        if self.replies.readinto(numbers.data.cast("B") if count else bytearray()) < numbers.nbytes:
            raise ConnectionError
        return numbers


def _end(process: subprocess.Popen) -> None:
    """Once its connection is closed, R tidies up and ends by itself, unless it is busy."""
    try:
        process.wait(1)
    except subprocess.TimeoutExpired:
        kill_family(process.pid)
        process.wait()


def _categories(fields: Fields) -> dict[str, list[Any]]:
    """Each field's categories, of which a numeric one has none."""
    return {name: [_for_r(value) for value in fields.categories.get(name, ())] for name in fields.names}


def _for_r(value: Any) -> Any:
    """A setting as R users write it: numbers are doubles, a list of one kind is a vector, and rows make a matrix."""
    if isinstance(value, Mapping):
        return {str(key): _for_r(item) for key, item in value.items()}
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return float(value)
    if not isinstance(value, list | tuple):
        return str(value) if isinstance(value, Path) else value
    items = [_for_r(item) for item in value]
    kinds = {(type(item), np.shape(item)) for item in items if not isinstance(item, list | dict | None)}
    is_uniform = len(kinds) == 1 and not any(isinstance(item, list | dict | None) for item in items)
    return np.array(items) if is_uniform else items
