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
