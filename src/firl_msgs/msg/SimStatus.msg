# The truth about a simulated robot, for judging a run. No stage reads it.
std_msgs/Header header
float64 x
float64 y
float64 z          # of the ground that the robot stands on
float64 yaw
float64[4] drift   # the odometry's x, y, z and yaw less the true ones, without sim.odometry_offset
bool fell
bool collided      # it has touched something still, or a mover while it walked
bool struck        # a mover has walked into it
float64 least_gap  # to any mover so far, m; infinite if there is none
float64 energy_j   # the motors' work since the start
