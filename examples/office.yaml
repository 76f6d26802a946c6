# Two rooms, and a flight up to a gallery. docs/map-a-site.md makes a site of it.
goal: [8, -1, -1.57]
goal_z: 2.04
pieces:
  # The outer walls.
  - {type: block, at: [-1.6, 0], length: 0.1, width: 5.2, top: 4}
  - {type: block, at: [9, 0], length: 0.1, width: 5.2, top: 4}
  - {type: block, at: [-1.5, -2.55], length: 10.5, width: 0.1, top: 4}
  - {type: block, at: [-1.5, 2.55], length: 10.5, width: 0.1, top: 4}
  # A partition with a door of 1 m.
  - {type: block, at: [1.8, 1.5], length: 0.1, width: 2, top: 2.5}
  - {type: block, at: [1.8, -1.5], length: 0.1, width: 2, top: 2.5}
  # A desk and a cabinet.
  - {type: block, at: [-1, 2.1], length: 1.6, width: 0.8, top: 0.75}
  - {type: block, at: [3.5, -2.2], length: 1.2, width: 0.6, top: 1.4}
  # The flight, the gallery and its rail.
  - {type: stairs, at: [3.6, 1.8], width: 1.3, steps: 12, rails: true}
  - {type: block, at: [6.96, 0], length: 2.04, width: 5, top: 2.04, bottom: 1.9}
  - {type: rail, at: [6.98, -2.5], heading: 1.5708, length: 3.6, base: 2.04}
