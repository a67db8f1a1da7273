"""A small convolutional policy. HyperSim supplies the batches, the training loop, checkpoints and ensembling."""

import torch
from torch import nn

import hypersim

CHANNELS = 16
GRID = 4


class SmallCnn(hypersim.Model):
    def __init__(self, config: hypersim.ModelConfig):
        super().__init__()
        robot = config.declaration
        width = config.settings.options["width"]
        self.cameras = list(robot.cameras)
        self.chunk_shape = (config.settings.chunk, robot.action_size)
        self.states = hypersim.Normaliser((robot.groups.state_size,), floor=0.05)
        self.actions = hypersim.Normaliser(self.chunk_shape, floor=0.05)
        self.vision = nn.Sequential(nn.Conv2d(3, CHANNELS, 4, stride=2), nn.ReLU(), nn.AdaptiveAvgPool2d(GRID))
        features = robot.groups.state_size + len(self.cameras) * CHANNELS * GRID**2
        outputs = config.settings.chunk * robot.action_size
        self.head = nn.Sequential(nn.Linear(features, width), nn.ReLU(), nn.Linear(width, outputs))

    def prepare(self, sample: hypersim.Batch):
        self.states.fit(self.tensor(sample.state))
        self.actions.fit(self.tensor(sample.actions))

    def forward(self, inputs: hypersim.Inputs):
        images = [self.tensor(inputs.images[camera]).permute(0, 3, 1, 2) / 255 for camera in self.cameras]
        features = [self.states(self.tensor(inputs.state)), *(self.vision(image).flatten(1) for image in images)]
        return self.head(torch.cat(features, 1)).unflatten(1, self.chunk_shape)

    def losses(self, batch: hypersim.Batch):
        errors = (self(batch) - self.actions(self.tensor(batch.actions))).abs().mean(-1)
        return {"loss": errors[self.tensor(batch.valid)].mean()}

    def predict(self, inputs: hypersim.Inputs):
        return self.actions.undo(self(inputs)).cpu().numpy()
