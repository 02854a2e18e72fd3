"""Running a program so that nothing it started outlives its time limit, a cancel, or this process."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

import psutil

from confevi_core.solvers.protocol import RunCancelled, RunFailed

_POLL_SECONDS = 0.05
_GRACE_SECONDS = 1
"""Between SIGTERM and SIGKILL: a launcher such as mpirun needs a moment to stop its ranks."""

_GUARD = f"""
import os, signal, sys, time
sys.stdin.read()
signal.signal(signal.SIGTERM, signal.SIG_IGN)
os.killpg(0, signal.SIGTERM)
time.sleep({_GRACE_SECONDS})
os.killpg(0, signal.SIGKILL)
"""
"""Leads the group, and ends it when its pipe closes. The system closes that pipe however we die, kill -9 included."""


def run_program(
    command: Sequence[str],
    folder: Path,
    log: Path,
    *,
    environment: Mapping[str, str],
    seconds: float,
    cancel: Event | None,
) -> None:
    """Run `command` in `folder`, without a shell, with all that it prints going to `log`."""
    deadline = time.monotonic() + seconds
    with _process_group(command, folder, log, environment) as program:
        while program.poll() is None:
            if cancel and cancel.is_set():
                raise RunCancelled("The run was cancelled.")
            if time.monotonic() > deadline:
                raise RunFailed(f"The solver was stopped at its time_limit of {seconds:g} s.")
            _wait(program, _POLL_SECONDS)
    if program.returncode < 0:
        raise RunFailed(f"The solver was ended by a signal: {signal.strsignal(-program.returncode)}.")
    if program.returncode:
        raise RunFailed(f"The solver exited with status {program.returncode}.")


@contextmanager
def _process_group(
    command: Sequence[str], folder: Path, log: Path, environment: Mapping[str, str]
) -> Iterator[subprocess.Popen]:
    guarding = [sys.executable, "-I", "-S", "-c", _GUARD]
    with subprocess.Popen(guarding, stdin=subprocess.PIPE, process_group=0) as guard, log.open("wb") as output:
        try:
            program = subprocess.Popen(
                command,
                cwd=folder,
                env={**os.environ, "PWD": str(folder), **environment},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=guard.pid,
            )
        except OSError as error:
            guard.kill()
            raise RunFailed(f"The solver {command[0]} could not start: {error.strerror}.") from error
        try:
            yield program
        finally:
            _end(guard.pid, program)


def _end(group: int, program: subprocess.Popen) -> None:
    family = []  # some of it may have left the group, as MPI ranks do
    if program.poll() is None:
        with suppress(psutil.Error):
            family = psutil.Process(program.pid).children(recursive=True)
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)
        program.send_signal(number)
        for relative in family:
            with suppress(psutil.Error):
                relative.send_signal(number)
        _wait(program, _GRACE_SECONDS)


def _wait(program: subprocess.Popen, seconds: float) -> None:
    with suppress(subprocess.TimeoutExpired):
        program.wait(seconds)
