"""The Gazebo node."""

import sys

from firl_ros.process import run_node
from firl_sim.gazebo.discovery import find_gazebo
from firl_sim.gazebo.simulator import GazeboSimulator, require_possible
from firl_sim.node_base import Settings, SimulatorNode
from firl_sim.simulator import Simulator


class GazeboNode(SimulatorNode):
    """Gazebo is its child, and steps only when this node does."""

    NAME = "gazebo"

    @staticmethod
    def warm_up(config: Settings) -> None:
        """Also see that there is a Gazebo, and that it can take the world."""
        require_possible(*config.simulation[:2])
        gazebo = find_gazebo()
        if config.run.gui:
            gazebo.window()
        SimulatorNode.warm_up(config)  # the gait's kernels are the same

    def build(self) -> Simulator:
        """Start Gazebo, and wait for its sensors."""
        simulator = GazeboSimulator(*self.config.simulation, window=self.config.run.gui)
        self.get_logger().info(simulator.walkers.about)
        return simulator


def main() -> int:
    """Run the node."""
    return run_node(GazeboNode)


if __name__ == "__main__":
    sys.exit(main())
