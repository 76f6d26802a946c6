# A railed U stair from one storey to the next, with a landing 1.3 m deep.
version: 1
start_z: 0
goal: [0.3, 1.4, 3.14]
goal_z: 2.72
pieces:
  - {type: stairs, at: [2, 0], width: 1.1, steps: 7, thickness: 0.3, rails: true}
  - {type: block, at: [3.96, 0.7], length: 1.3, width: 2.6, top: 1.36, bottom: 1.16}
  - {type: stairs, at: [3.96, 1.4], heading: 3.1416, width: 1.1, steps: 7, base: 1.36, thickness: 0.3, rails: true}
  - {type: block, at: [-1.5, 1.9], length: 3.5, width: 2.4, top: 2.72, bottom: 2.52}
  # The walls round the landing.
  - {type: block, at: [5.26, 0.7], length: 0.1, width: 2.8, top: 4}
  - {type: block, at: [3.96, -0.65], length: 1.3, width: 0.1, top: 4}
  - {type: block, at: [3.96, 2.05], length: 1.3, width: 0.1, top: 4}
