# Six 0.17 m steps up to a landing.
version: 1
goal: [4.8, 0.0, 0.0]
pieces:
  - {type: stairs, at: [2.0, 0], width: 1.4, steps: 6}
  - {type: block, at: [3.68, 0], length: 2.6, width: 2.6, top: 1.02}
