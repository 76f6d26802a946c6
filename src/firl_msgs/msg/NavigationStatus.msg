# What the executive is doing, or how its last task ended.
uint8 IDLE=0     # no task has been given
uint8 WAITING=1  # the robot stands, and `message` says what for
uint8 ACTIVE=2   # it follows a path
uint8 ENDED=3    # `outcome` says how

# Outcomes. Those up to TIMEOUT have the numbers and meanings of NavigateToPose's error codes.
uint16 REACHED=0
uint16 GOAL_BLOCKED=1
uint16 START_BLOCKED=2
uint16 NO_PATH=3
uint16 STALLED=4
uint16 STALE_DATA=5
uint16 INVALID_GOAL=6
uint16 CANCELLED=7
uint16 PREEMPTED=8
uint16 ESTOPPED=9
uint16 INTERNAL=10
uint16 NO_PROGRESS=11
uint16 TIMEOUT=12
uint16 BUSY=13           # another task is under way, and this one may not replace it
uint16 LOST=19           # the robot does not know where it is in the site
uint16 FEATURELESS=20    # what is in sight fixes no pose
uint16 NO_MATCH=21       # this is not the place of the view
uint16 AMBIGUOUS=22      # more than one pose looks like the view, or like the site
uint16 OTHER_ENCODER=23  # the view was saved with another model
uint16 CALL_FAILED=30    # a mission's service did not answer, or said no
uint16 NO_OUTCOME=65535  # the task has not ended

std_msgs/Header header
uint32 task              # counts from 1 since the node started
string behavior          # go_to_pose, through_poses, return_to_view, wait or call
uint8 state
uint16 outcome
string message           # for people; no program should depend on its words
float64 elapsed          # s
float64 time_to_go       # s; NaN until there is a plan
float64 distance_to_go   # m along the path; NaN until there is a plan
float64 failure_chance   # predicted, of the rest of the route; NaN until there is a plan
float64 fraction_done    # of the route, from 0 to 1
