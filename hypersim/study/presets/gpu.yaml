# The paper's scale. Its policies are FULL_ACT and PI0 of hypersim/policy/config.py.
gaussians: {image_size: 1024, max_frames: 1000, passes: 150, max_steps: 30000, max_gaussians: 2000000, sh_degree: 3}
mesh: {image_size: 1024, max_views: 500, resolution: 320}
robot: {image_size: [320, 240]}
stand_in:
  scan: {frames: 150, width: 640, height: 480}
