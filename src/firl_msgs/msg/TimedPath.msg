# What the robot should follow, repeated on every update of the planner. Empty: do not move.
std_msgs/Header header
builtin_interfaces/Time planned  # identifies the path
float64[] poses                  # x, y and yaw of each
float64[] times                  # to each pose under the terrain's gauge, s
