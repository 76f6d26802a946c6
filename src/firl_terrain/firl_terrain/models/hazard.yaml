version: 1
command: firl train policy --worlds 400 --seed 0
weights:
  edge: 0.0338
  brink: 0.0352
  wall: 0.00958
  gap: 0.00935
  slope: 0.0145
  traverse: 0.0604
  climb_forward: 0.267
  climb_reverse: 0.193
  descend_forward: 0.0018
  descend_reverse: 0.166
  step_forward: 0.11
  step_reverse: 0.0172
  flight_up: 0.00924
  flight_down: 0.0253
