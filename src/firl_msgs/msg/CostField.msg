# The metric over the map, and where the body may stand. The stamp is the map's.
std_msgs/Header header
Grid grid             # one cell after another, each with all its layers
float64[] envelope    # as `packed` in Envelope
float64[] parameters  # firl_terrain.layers.Parameters
Mover[] movers        # the map's
