# What the guard does with the policy's twists.
std_msgs/Header header
string mode    # idle, moving, slowed or stopped
string reason  # why it is slowed or stopped
bool estop     # latched
