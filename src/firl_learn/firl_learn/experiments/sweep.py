"""Many jobs, on this computer's processes or on a Ray cluster. What has finished is never rerun."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from firl_geometry.errors import FirlError, InputError
from firl_learn.experiments.experiment import resolve, run_job
from firl_learn.experiments.results import (
    PLAN_FILE,
    Job,
    Plan,
    Result,
    read_record,
    result_path,
    write_record,
)

# Starts `run_job` with these arguments.
Submit = Callable[[Job, Path, str, int], Future[Result]]


def extend_plan(jobs: Sequence[Job], results: Path, episodes: int) -> list[Job]:
    """Check the jobs, add them to the folder's plan, and give those that have no result yet."""
    path = results / PLAN_FILE
    known = read_record(Plan, path).jobs if path.exists() else ()
    planned = {job.name: job for job in known}
    waiting = []
    for job in dict.fromkeys(jobs):
        settings = resolve(job).flat()
        file = result_path(results, job)
        if file.exists():
            done = read_record(Result, file)
            if (done.job, done.settings, done.scores[0].episodes) != (job, settings, episodes):
                raise InputError(f"result {file}: it has other settings; give another folder")
        else:
            waiting.append(job)
        planned[job.name] = job
    if len({(job.task, job.steps, job.overrides) for job in planned.values()}) > len(
        {job.task for job in planned.values()}
    ):
        raise InputError(f"plan {path}: a task's runs must share --steps and --set")
    write_record(path, Plan(jobs=tuple(planned.values())))
    return waiting


def run_jobs(
    jobs: Sequence[Job],
    workers: AbstractContextManager[Submit],
    runs: Path,
    results: Path,
    device: str,
    episodes: int,
) -> Iterator[Result]:
    """Yield each result once it is written. Checkpoints are in a folder of `runs` for each job."""
    with workers as submit:
        futures = [submit(job, runs.resolve() / job.name, device, episodes) for job in jobs]
        for future in as_completed(futures):
            result = future.result()
            write_record(result_path(results, result.job), result)
            yield result


@contextmanager
def local_workers(count: int) -> Iterator[Submit]:
    """Processes that end with the block, or with this process if it is killed."""
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _serve_parent)
    try:
        yield lambda *arguments: pool.submit(run_job, *arguments)
    except BrokenProcessPool:
        raise FirlError("a worker was killed, as for lack of memory; run again to resume") from None
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        pool.shutdown()


@contextmanager
def ray_workers(address: str, gpus: int) -> Iterator[Submit]:
    """A running cluster, whose nodes have FiRL installed. A job takes one CPU and `gpus`."""
    import ray

    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(f"Ray cluster {address}: {' '.join(str(error).split()):.200}") from None
    try:
        remote = ray.remote(num_cpus=1, num_gpus=gpus)(run_job)
        yield lambda *arguments: remote.remote(*arguments).future()
    except ray.exceptions.RayTaskError as error:
        raise error.cause if isinstance(error.cause, FirlError | OSError) else error from None
    except ray.exceptions.RayError as error:
        raise FirlError(f"Ray cluster {address}: {' '.join(str(error).split()):.200}") from None
    finally:
        ray.shutdown()


def _serve_parent() -> None:
    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
