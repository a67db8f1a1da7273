preset: smoke

policies:
  cnn:
    model: my_policy:SmallCnn
    action: joint
    options: {width: 64}
