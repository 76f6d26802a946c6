# Spot with a stowed arm, under the RAI Institute's learned gait, from bdaiinstitute/judo.
version: 1
model:
  file: [spot_arm.xml, judo/models/xml/spot_primitive/robot.xml]
  timestep: 0.01
  held:
    joints: [arm_sh0, arm_sh1, arm_el0, arm_el1, arm_wr0, arm_wr1, arm_f1x]
    angles: &stowed [0, -3.11, 3.13, 1.56, 0, -1.56, 0]
  spot_legs: [fl_hx, fl_hy, fl_kn, fr_hx, fr_hy, fr_kn, hl_hx, hl_hy, hl_kn, hr_hx, hr_hy, hr_kn]
gait:
  file: [spot_locomotion.onnx, judo/models/policies/spot_locomotion.onnx]
  rate: 50
  commands: {forward: 1.0, backward: 0.6, lateral: 0.5, yaw: 1.0}
  joints: [fl_hx, fr_hx, hl_hx, hr_hx, fl_hy, fr_hy, hl_hy, hr_hy, fl_kn, fr_kn, hl_kn, hr_kn]
  defaults: [0.12, -0.12, 0.12, -0.12, 0.5, 0.5, 0.5, 0.5, -1, -1, -1, -1]
  start: [0.12, -0.12, 0.12, -0.12, 0.72, 0.72, 0.72, 0.72, -1.45, -1.45, -1.45, -1.45]
  action_scale: 0.2
  observations:
    - linear_velocity
    - angular_velocity
    - gravity
    - command
    - {term: constant, values: *stowed}
    - {term: constant, values: [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]}  # no leg is overridden
    - tilt_command
    - {term: constant, values: [0.52]}  # the body's height
    - term: joint_angles
      joints: &observed [arm_sh0, fl_hx, fr_hx, hl_hx, hr_hx, arm_sh1, fl_hy, fr_hy, hl_hy, hr_hy,
                         arm_el0, fl_kn, fr_kn, hl_kn, hr_kn, arm_el1, arm_wr0, arm_wr1, arm_f1x]
      defaults: [0, 0.12, -0.12, 0.12, -0.12, -0.9, 0.5, 0.5, 0.5, 0.5,
                 1.8, -1, -1, -1, -1, 0, -0.9, 0, -1.54]
    - {term: joint_speeds, joints: *observed}
    - last_action

# From `firl envelope sweep`, which leaves the sensors as they are given.
robot:
  length: 1.264
  width: 0.54
  height: 0.83
  body_height: 0.467
  stance_length: 0.763
  stance_width: 0.377
  step_height: 0.096
  max_slope: 0.24
  limits: {forward: 1.0, backward: 0.6, lateral: 0.5, yaw: 1.0}
  acceleration: 2.5
  yaw_acceleration: 2.5
  lag: 0.17
  creep: 0.004
  odom_frame: odom
  body_frame: body
  max_gap: 0.0
envelope:
  speeds: [0.97, 0.499, 0.45, 1.105]
policy:
  gait:
    gains: [0.97, 0.832, 0.899, 1.105]
    turn_lag: 0.294
planner: {goal_distance: 0.08, goal_angle: 0.087, rest_speed: 0.12, rest_turn: 0.25}
guard: {dead_band: 0.25, yaw_dead_band: 0.3, rest_distance: 0.05, rest_angle: 0.094}
cost:
  narrow: {along: 0.4, lateral: 0.312, yaw: 0.5}
terrain: {leg_reach: 0.237}
sim:
  sensor:
    kind: domes
    rays: 20000
    mount: [0.62, 0.32, 0]
