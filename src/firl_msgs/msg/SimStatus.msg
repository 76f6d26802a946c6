# The truth about a simulated robot, for judging a run. No stage reads it.
std_msgs/Header header
float64 x
float64 y
float64 yaw
bool fell
bool collided     # the torso has touched something
float64 energy_j  # the motors' work since the start
