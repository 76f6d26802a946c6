# Unitree's H1-2 under its maker's velocity policy, from unitreerobotics/unitree_rl_gym.
version: 1
model:
  file: [h1_2.xml, resources/robots/h1_2/h1_2_12dof.xml]
  timestep: 0.002
gait:
  file: [policy.onnx, deploy/pre_train/h1_2/motion.pt]
  rate: 50
  commands: {forward: 1.2, backward: 0.5, lateral: 0.4, yaw: 1.2}
  joints: [left_hip_yaw_joint, left_hip_pitch_joint, left_hip_roll_joint, left_knee_joint,
           left_ankle_pitch_joint, left_ankle_roll_joint,
           right_hip_yaw_joint, right_hip_pitch_joint, right_hip_roll_joint, right_knee_joint,
           right_ankle_pitch_joint, right_ankle_roll_joint]
  defaults: [0, -0.16, 0, 0.36, -0.2, 0, 0, -0.16, 0, 0.36, -0.2, 0]
  kp: [200, 200, 200, 300, 40, 40, 200, 200, 200, 300, 40, 40]
  kd: [2.5, 2.5, 2.5, 4, 2, 2, 2.5, 2.5, 2.5, 4, 2, 2]
  action_scale: 0.25
  observations:
    - {term: angular_velocity, scale: 0.25}
    - gravity
    - {term: command, scale: [2, 2, 0.25]}
    - joint_angles
    - {term: joint_speeds, scale: 0.05}
    - last_action
    - {term: clock_sine, period: 0.8}
    - {term: clock_cosine, period: 0.8}

# From `firl envelope sweep`, which leaves the sensors as they are given.
robot:
  length: 1.031
  width: 0.629
  height: 1.85
  body_height: 1.005
  stance_length: 0.36
  stance_width: 0.296
  step_height: 0.024
  max_slope: 0.075
  limits: {forward: 1.2, backward: 0.5, lateral: 0.4, yaw: 1.2}
  acceleration: 3.0
  yaw_acceleration: 3.0
  lag: 0.475
  creep: 0.023
  odom_frame: odom
  body_frame: body
  max_gap: 0.0
envelope:
  speeds: [1.03, 0.455, 0.316, 1.044]
  power: 8.0
  stride: 0.8
policy:
  gait:
    gains: [0.858, 0.91, 0.79, 0.87]
    turn_lag: 0.142
    sway_period: 0.8
planner: {goal_distance: 0.08, goal_angle: 0.087, rest_speed: 0.191, rest_turn: 0.25}
guard: {limits_shape: box, dead_band: 0.0}  # its paper clips each axis alone
terrain: {leg_reach: 0.199}
sim:
  sensor:
    kind: domes
    rays: 20000
    mount: [0.22, 0.25, -0.05]
