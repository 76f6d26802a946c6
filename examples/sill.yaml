# A room with a sill across it that is too high for Spot, so the run fails.
goal: [4.8, 0, 0]
pieces:
  - {type: block, at: [-1.6, 0], length: 0.1, width: 3.1, top: 2.5}
  - {type: block, at: [6, 0], length: 0.1, width: 3.1, top: 2.5}
  - {type: block, at: [-1.5, -1.5], length: 7.5, width: 0.1, top: 2.5}
  - {type: block, at: [-1.5, 1.5], length: 7.5, width: 0.1, top: 2.5}
  - {type: block, at: [2.5, 0], length: 0.4, width: 3, top: 0.35}
