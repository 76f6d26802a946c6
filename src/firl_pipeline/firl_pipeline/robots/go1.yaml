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
