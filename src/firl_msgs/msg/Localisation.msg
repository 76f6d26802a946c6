# Where the odometry frame lies in the site's frame, `map`. Trust it only while LOCALISED.
uint8 WAITING=0    # for a first guess, or for range data
uint8 LOCALISED=1
uint8 LOST=2       # what the robot sees does not fit the site
uint8 AMBIGUOUS=3  # it fits in more than one place

std_msgs/Header header
uint8 state
string message       # for people; no program should depend on its words
float64[4] offset    # x, y, z and yaw
float64 fit          # the share of what is seen that agrees with the site
float64 uncertainty  # of the position, m
