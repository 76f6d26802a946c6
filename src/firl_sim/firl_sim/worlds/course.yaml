# A raised walkway, with a drop-off on both sides all the way.
version: 1
goal: [16.6, 0.0, 0.0]
floor: -0.6
pieces:
  # The start, and a wall to go round.
  - {type: block, at: [-1.5, 0], length: 6.0, width: 4.4, top: 0}
  - {type: block, at: [2.2, -0.9], length: 0.2, width: 2.6, top: 1.0}
  # A 14 degree ramp.
  - {type: ramp, at: [4.5, 0], length: 2.0, width: 2.4, rise: 0.5}
  - {type: block, at: [6.5, 0], length: 0.8, width: 2.4, top: 0.5}
  # A 10 degree cross-slope, which rises to the left.
  - {type: ramp, at: [8.2, -1.0], heading: 1.5708, length: 2.0, width: 1.8, base: 0.324, rise: 0.352}
  - {type: block, at: [9.1, 0], length: 1.4, width: 2.4, top: 0.5}
  # Three steps up, a landing to turn round on, and four steps down.
  - {type: stairs, at: [10.5, 0], width: 1.6, steps: 3, base: 0.5}
  - {type: block, at: [11.34, 0], length: 2.4, width: 2.4, top: 1.01}
  - {type: stairs, at: [14.86, 0], heading: 3.14159, width: 1.6, steps: 4, base: 0.33}
  - {type: block, at: [14.86, 0], length: 3.2, width: 3.0, top: 0.33}
