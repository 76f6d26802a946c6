# The beam lies on the straight way over a pit. A bridge, 1.8 m wide, is off to the left.
version: 1
goal: [6.4, 0.0, 0.0]
floor: -0.8
pieces:
  - {type: block, at: [-1.5, 1.2], length: 3.2, width: 5.4, top: 0}
  - {type: block, at: [1.7, 0], length: 3.0, width: 0.6, top: 0}
  - {type: block, at: [1.7, 2.4], length: 3.0, width: 1.8, top: 0}
  - {type: block, at: [4.7, 1.2], length: 3.2, width: 5.4, top: 0}
