version: 1
command: firl train policy --worlds 400 --seed 0
weights:
  level: 0.00109
  edge: 0.0197
  brink: 0.0483
  wall: 0.0115
  gap: 0.00893
  slope: 0.000677
  traverse: 0.0625
  climb_forward: 0.287
  climb_reverse: 0.191
  descend_forward: 0.0175
  descend_reverse: 0.19
  step_forward: 0.0545
  step_reverse: 0.123
  flight_up: 0.0166
  flight_down: 0.00845
