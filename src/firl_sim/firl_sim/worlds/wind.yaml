# Open ground in a gusty gale, from ahead and to the left.
version: 1
goal: [6.0, 0.0, 0.0]
wind: {velocity: [-10.0, -10.0], gust: 0.25}
