# How the mission stands, or how the last one ended.
uint8 IDLE=0
uint8 RUNNING=1
uint8 PAUSED=2     # the robot stands until mission/resume; `message` says why
uint8 FINISHED=3   # steps may have been skipped
uint8 FAILED=4
uint8 CANCELLED=5

std_msgs/Header header
uint32 run        # counts from 1 since the node started
uint8 state
string name
string message    # for people
string[] steps    # what each step does, for people
uint32 step       # the present one, from 1
uint32 loop       # from 1
uint32 loops      # 0: for ever
uint32 skipped    # steps that failed and were passed over
