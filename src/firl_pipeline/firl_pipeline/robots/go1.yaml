# Unitree's Go1 under the joystick policy of google-deepmind/mujoco_playground.
version: 1
model:
  file: [go1.xml, mujoco_playground/_src/locomotion/go1/xmls/go1_mjx_feetonly.xml]
  timestep: 0.004
  imu: imu
gait:
  file: [go1_policy.onnx, mujoco_playground/experimental/sim2sim/onnx/go1_policy.onnx]
  rate: 50
  commands: {forward: 1.0, backward: 0.8, lateral: 0.6, yaw: 1.2}
  joints: [FR_hip_joint, FR_thigh_joint, FR_calf_joint, FL_hip_joint, FL_thigh_joint, FL_calf_joint,
           RR_hip_joint, RR_thigh_joint, RR_calf_joint, RL_hip_joint, RL_thigh_joint, RL_calf_joint]
  defaults: [0.1, 0.9, -1.8, -0.1, 0.9, -1.8, 0.1, 0.9, -1.8, -0.1, 0.9, -1.8]
  action_scale: 0.5
  observations:
    [linear_velocity, angular_velocity, gravity, joint_angles, joint_speeds, last_action, command]

# From `firl envelope sweep`, which leaves the sensors as they are given.
robot:
  length: 0.802
  width: 0.308
  height: 0.408
  body_height: 0.294
  stance_length: 0.426
  stance_width: 0.212
  step_height: 0.048
  max_slope: 0.2
  limits: {forward: 1.0, backward: 0.8, lateral: 0.6, yaw: 1.2}
  acceleration: 2.5
  yaw_acceleration: 3.0
  lag: 0.135
  creep: 0.0
  odom_frame: odom
  body_frame: body
  max_gap: 0.0
envelope:
  speeds: [1.035, 0.784, 0.559, 1.176]
policy:
  gait:
    gains: [1.035, 0.98, 0.932, 0.98]
    turn_lag: 0.371
planner: {goal_distance: 0.08, goal_angle: 0.087, rest_speed: 0.12, rest_turn: 0.25}
guard: {dead_band: 0.35, yaw_dead_band: 0.8, rest_distance: 0.05, rest_angle: 0.08}
cost:
  narrow: {along: 0.437, lateral: 0.437, yaw: 1.0}
terrain: {leg_reach: 0.15}
sim:
  sensor:
    kind: domes
    rays: 20000
    mount: [0.39, 0.16, 0]
