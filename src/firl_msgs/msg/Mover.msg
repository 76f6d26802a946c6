# Something that moves: an upright box, as it was last seen. Metres, seconds and radians.
uint32 id                       # the same for as long as it is tracked
builtin_interfaces/Time stamp
float64 x                       # of its centre
float64 y
float64 z                       # of its underside
float64 heading                 # of its length
float64 length
float64 width
float64 height
float64 vx
float64 vy
float64 speed_sigma             # the standard deviation of vx and of vy
