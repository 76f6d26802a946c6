# Open, level ground.
version: 1
goal: [5.0, 2.0, 1.0]
