"""The MuJoCo node."""

import sys

from firl_ros.process import run_node
from firl_sim.mujoco.viewer import Viewer, require_display
from firl_sim.node_base import Settings, SimulatorNode
from firl_sim.simulator import Simulator

_FRAME_PERIOD = 0.04


class MujocoNode(SimulatorNode):
    """The physics and the viewer run in this process."""

    NAME = "mujoco"

    @staticmethod
    def warm_up(config: Settings) -> None:
        """Also see that a window can open."""
        if config.run.gui:
            require_display()
        SimulatorNode.warm_up(config)

    def build(self) -> Simulator:
        """Compile the model, and open the window."""
        simulator = Simulator(*self.config.simulation)
        self._viewer = Viewer(simulator) if self.config.run.gui else None
        if self._viewer:
            self.add_timer(_FRAME_PERIOD, self._viewer.show, steady=True)
        return simulator

    def close(self) -> None:
        """Close the window."""
        if self._viewer:
            self._viewer.close()


def main() -> int:
    """Run the node."""
    return run_node(MujocoNode)


if __name__ == "__main__":
    sys.exit(main())
