preset: smoke

external_policies:
  sway:
    python: sway:Sway
    options: {amplitude: 0.1}
  # A folder that `lerobot-train` saved. It needs the `lerobot` extra.
  # my_act: {lerobot: outputs/train/act/checkpoints/last/pretrained_model}
  # Any server that speaks openpi's protocol.
  # my_pi0: {server: "ws://127.0.0.1:8000", revision: step-29999}
