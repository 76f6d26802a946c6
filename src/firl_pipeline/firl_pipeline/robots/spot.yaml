# Spot under FiRL's own gait. These are the settings' defaults: to change them, edit a copy.
version: 1
model: spot
gait: spot

robot:
  length: 1.1
  width: 0.5
  height: 0.75
  body_height: 0.52
  stance_length: 0.6
  stance_width: 0.33
  step_height: 0.22
  max_gap: 0.15
  max_slope: 0.44
  look_tilt: 0.4
  limits: {forward: 1.0, backward: 0.5, lateral: 0.4, yaw: 1.0}
  acceleration: 1.5
  yaw_acceleration: 2.0
  lag: 0.15
  creep: 0.0
  odom_frame: odom
  body_frame: body
policy: {controller: cvar}
guard: {dead_band: 0.0}
cost: {refuse: []}
terrain: {leg_reach: 0.18}
views: {enabled: true}
sim:
  sensor: {kind: spot}
