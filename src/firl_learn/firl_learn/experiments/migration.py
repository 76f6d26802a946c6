"""The settings that a job of format version 1 was trained with."""

from typing import Any

from firl_learn.experiments.results import Job

_PLANAR = ("hopper", "walker", "cheetah")


def settings_of_version_1(job: Job) -> dict[str, Any]:
    """Where they differ from today's. A planar policy then saw no deadline."""
    if job.version > 1 or job.task not in _PLANAR:
        return {}
    firl = job.method.partition(":")[0] == "firl"
    settings = {"task.timed": False, "task.metric_after": 0.0, "trainer.neutral_share": 0.2}
    settings |= {"task.risk_horizon": 0.35} if firl else {}
    if job.task == "cheetah":
        settings |= {"task.fall_penalty": 20, "trainer.neutral_share": 0.4}
        settings |= {"trainer.tail_share": 0.25} if firl else {}
    return settings
