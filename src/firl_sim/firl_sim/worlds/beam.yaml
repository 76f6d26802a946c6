# A 0.6 x 3 m beam over a pit.
version: 1
goal: [6.0, 0.0, 0.0]
floor: -0.8
pieces:
  - {type: block, at: [-1.5, 0], length: 3.2, width: 3.0, top: 0}
  - {type: block, at: [1.7, 0], length: 3.0, width: 0.6, top: 0}
  - {type: block, at: [4.7, 0], length: 3.0, width: 3.0, top: 0}
