# The velocities that the robot can hold now on level ground.
std_msgs/Header header
float64 forward   # the top speed along each axis alone, m/s and rad/s
float64 backward
float64 lateral
float64 yaw
float64[] packed  # the whole gauge: its power, its drift (3), and its rows (3 each)
