# The elevation map. The stamp is that of its newest cloud.
std_msgs/Header header
Grid grid                 # one whole layer after another; `normal` has three values a cell
geometry_msgs/Point body  # where the robot is
Mover[] movers            # what moves, which the grid leaves out
