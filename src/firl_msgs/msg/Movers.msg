# All that moves near the robot. The stamp is the map's.
std_msgs/Header header
Mover[] movers
