#!/bin/bash
# Run a command with ROS, the workspace and the `firl` command at hand.
set -e
# shellcheck source=/dev/null
source /opt/firl/install/setup.bash
export PATH="/opt/firl/.venv/bin:$PATH"
exec "$@"
