"""A DCGAN of 64 px as it is taught: fp32, default layouts and optimisers, one backward pass for each loss."""

from itertools import pairwise

import torch
from torch import nn

WIDTHS = 64, 128, 256, 512


class Textbook:
    def __init__(self, pictures, device):
        up = [nn.ConvTranspose2d(100, 512, 4, 1, 0, bias=False)]
        for wide, narrow in pairwise([*WIDTHS[::-1], 3]):
            up += [nn.BatchNorm2d(wide), nn.ReLU(True), nn.ConvTranspose2d(wide, narrow, 4, 2, 1, bias=False)]
        down = [nn.Conv2d(3, 64, 4, 2, 1, bias=False), nn.LeakyReLU(0.2, True)]
        for narrow, wide in pairwise(WIDTHS):
            down += [nn.Conv2d(narrow, wide, 4, 2, 1, bias=False), nn.BatchNorm2d(wide), nn.LeakyReLU(0.2, True)]
        self.generator = nn.Sequential(*up, nn.Tanh()).to(device)
        self.discriminator = nn.Sequential(*down, nn.Conv2d(512, 1, 4, bias=False), nn.Sigmoid(), nn.Flatten(0)).to(
            device
        )
        self.optimisers = [
            torch.optim.Adam(each.parameters(), 2e-4, (0.5, 0.999)) for each in (self.generator, self.discriminator)
        ]
        self.real, self.device = (torch.from_numpy(pictures).permute(0, 3, 1, 2) / 127.5 - 1).contiguous(), device

    def loss(self, images, target):
        scores = self.discriminator(images)
        loss = nn.functional.binary_cross_entropy(scores, torch.full_like(scores, target))
        loss.backward()
        return loss.item()

    def step(self, batch):
        self.discriminator.zero_grad()
        self.loss(self.real[torch.randperm(len(self.real))[:batch]].to(self.device), 0.9)
        made = self.generator(torch.randn(batch, 100, 1, 1, device=self.device))
        self.loss(made.detach(), 0.1)
        self.optimisers[1].step()
        self.generator.zero_grad()
        self.loss(made, 0.9)
        self.optimisers[0].step()
