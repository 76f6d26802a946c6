# One try at a step of a mission, once it has ended.
std_msgs/Header header
uint32 run
string mission
uint32 loop
uint32 step      # from 1; 0 is the way home on a low battery
uint32 attempt   # from 1
string label
float64 duration # s
string outcome   # `reached`, or the failure's code in lower case
string message
