# The real code at a tiny size, for tests. Its policies learn nothing.
gaussians: {image_size: 64, passes: 10, max_gaussians: 8000, spacing: 2}
mesh: {image_size: 96, resolution: 40, collision_faces: 4000}
robot: {image_size: [32, 24]}
layouts: {demos: 48, eval: 4}
dataset: {episodes: 4}
corrections: {rollouts: 3}
policies:
  act:
    steps: 8
    batch_size: 8
    replan: 4
    act: {channels: 4, width: 16, feedforward: 16}
evaluation: {trials: 2, physical_trials: 2, attempt_seconds: 1, clips: 1}
stand_in:
  scan: {frames: 24, width: 96, height: 72}
  demonstrations: 36
