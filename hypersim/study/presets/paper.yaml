# The paper's study without our additions, at the size of `cpu`. docs/paper.md lists the differences that remain.
# preset.py also turns all of the randomisation off.
tasks:
  bin_sort:
    base: bin_sort
    subtasks:
      - {do: pick, target: plug, moved_within: bin}
      - {do: place_in, target: [left_bin, right_bin]}
    # The paper's BaseSim has its targets in a band at the centre, mostly with yaws from 0 to 180 degrees.
    train_layout:
      - pose2D: {object: plug, reference: bin, x: [-0.03, 0.03], y: [-0.08, 0.08], yaw: [0, 3.1416]}
dataset: {episodes: 400}
adversary: {spared: 0, late: 0, nudges: 0}
policies:
  act:
    steps: 3500
    averaging: 0
    act:
      waypoint_weight: 0
      heatmap_weight: 0
      tool_frame: false
      expert_style: true
      muon_learning_rate: null
      augmentation: {shift: 0, brightness: 0, tint: 0, offset: 0, saturation: 0, blur: 0, noise: 0, state: 0, opening: 0}
evaluation: {trials: 20}
headline:
  sim_eval: []
  robot_eval:
    - base_sim
    - ad_sim
    - 3dgs_ad_sim
    - demos10
    - demos20
    - demos35
    - demos35_base_sim
    - demos10_ad_sim
    - demos20_ad_sim
    - demos35_ad_sim
    - demos35_3dgs_ad_sim
