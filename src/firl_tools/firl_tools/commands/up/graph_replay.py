"""Watching a running graph follow a bag."""

from contextlib import closing, suppress

from firl_bringup.processes import Processes
from firl_ros.client import Operator
from firl_tools.options.bag import printable
from firl_tools.progress import progress_bar


def watch_replay(processes: Processes, namespace: str) -> None:
    """Until the bag's end or Ctrl-C, telling what the planner and the guard make of it."""
    print(processes.viewer_hint, flush=True)
    player = processes.children["player"]
    told = {"planner": "idle", "guard": "idle"}
    with (
        closing(Operator(namespace)) as operator,
        progress_bar("replaying", 1) as show,
        suppress(KeyboardInterrupt),
    ):
        while not operator.wait(lambda: player.poll() == 0, 0.25):
            processes.require_alive(but="player" * (player.poll() in (None, 0)))
            if status := operator.health.get("player"):
                show(float(status.values[0].value) if status.values else 0.0, status.message)
            for name in told.keys() & operator.health.keys():
                if (message := operator.health[name].message) != told[name]:
                    told[name] = message
                    print(f"{name}: {printable(message)}", flush=True)
