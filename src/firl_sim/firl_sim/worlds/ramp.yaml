# A 20 degree ramp up to a platform.
version: 1
goal: [5.6, 0.0, 0.0]
pieces:
  - {type: ramp, at: [1.8, 0], length: 2.5, width: 2.0, rise: 0.91}
  - {type: block, at: [4.3, 0], length: 2.8, width: 3.0, top: 0.91}
