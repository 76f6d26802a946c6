# Someone walks across the robot's way, and does not yield.
goal: [6, 0, 0]
movers:
  - {size: [0.3, 0.5, 1.7], path: [[3, -4], [3, 4]], speed: 0.8, delay: 0.5}
