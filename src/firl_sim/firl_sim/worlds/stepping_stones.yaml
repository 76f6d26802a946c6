# Three rows of 0.4 m stones, 0.12 m apart, over a pit.
version: 1
goal: [5.2, 0.0, 0.0]
floor: -0.5
pieces:
  - {type: block, at: [-1.5, 0], length: 3.2, width: 3.0, top: 0}
  - {type: block, at: [1.82, -0.52], length: 0.4, width: 0.4, top: 0}
  - {type: block, at: [1.82, 0], length: 0.4, width: 0.4, top: 0}
  - {type: block, at: [1.82, 0.52], length: 0.4, width: 0.4, top: 0}
  - {type: block, at: [2.34, -0.52], length: 0.4, width: 0.4, top: 0}
  - {type: block, at: [2.34, 0], length: 0.4, width: 0.4, top: 0}
  - {type: block, at: [2.34, 0.52], length: 0.4, width: 0.4, top: 0}
  - {type: block, at: [2.86, -0.52], length: 0.4, width: 0.4, top: 0}
  - {type: block, at: [2.86, 0], length: 0.4, width: 0.4, top: 0}
  - {type: block, at: [2.86, 0.52], length: 0.4, width: 0.4, top: 0}
  - {type: block, at: [3.38, -0.52], length: 0.4, width: 0.4, top: 0}
  - {type: block, at: [3.38, 0], length: 0.4, width: 0.4, top: 0}
  - {type: block, at: [3.38, 0.52], length: 0.4, width: 0.4, top: 0}
  - {type: block, at: [3.9, 0], length: 3.0, width: 3.0, top: 0}
