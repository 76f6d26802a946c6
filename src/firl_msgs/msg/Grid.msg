# Named layers over square cells, aligned with the odometry frame.
float64 resolution  # side of a cell, m
float64 origin_x    # the centre of the first cell; x ascends fastest, then y
float64 origin_y
uint32 width
uint32 height
string[] layers
float32[] data      # the message that holds the grid gives the order
