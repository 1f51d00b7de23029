"""The convolutional net and its training step in PyTorch, with the channels last."""

import ctypes
import math
import platform

import numpy as np
import torch
from torch.nn import functional

from imgcls.models.convnet import SHARD

if platform.libc_ver()[0] == "glibc":  # keep freed memory: page faults would take a fifth of PyTorch's step
    ctypes.CDLL(None).mallopt(-4, 0)  # M_MMAP_MAX
    ctypes.CDLL(None).mallopt(-1, 2**31 - 1)  # M_TRIM_THRESHOLD


def channels_last(array):
    """N×H×W×C values as PyTorch's N×C×H×W."""
    return torch.tensor(np.ascontiguousarray(array), dtype=torch.float32).permute(0, 3, 1, 2)


def scores_of(images, whitening, offsets, filters, biases, head):
    x = functional.gelu(functional.conv2d(images, whitening, offsets))
    for number, (weights, bias) in enumerate(zip(filters, biases, strict=True)):
        x = functional.conv2d(x, weights, padding=1)
        x = x if number % 2 else functional.max_pool2d(x, 2)
        x = functional.gelu(functional.batch_norm(x, None, None, torch.ones_like(bias), bias, training=True))
    return functional.max_pool2d(x, x.shape[2:]).flatten(1) @ head


class TorchNet:
    """A copy of one of our nets. It is spared the shifts, the mirroring and batch norm's running moments."""

    def __init__(self, net, *, in_shards=False, compiled=False, bfloat16=False):
        signed = np.hstack([net.whitening, -net.whitening])
        self.whitening = channels_last(signed[:-1].T.reshape(-1, 2, 2, net.shape[2]))
        self.offsets = torch.tensor(signed[-1])
        self.filters = [
            channels_last(np.moveaxis(layer.weights, 3, 0)).requires_grad_() for layer in net.layers
        ]
        self.biases = [torch.tensor(layer.bias, requires_grad=True) for layer in net.layers]
        self.head = torch.tensor(net.head, requires_grad=True)
        self.velocities = [torch.zeros_like(weights) for weights in self.filters]
        groups = [
            {"params": self.biases, "lr": 0.053},
            {"params": [self.head], "lr": 0.67 / len(net.head) ** 2},
        ]
        self.sgd = torch.optim.SGD(groups, momentum=0.85, nesterov=True, weight_decay=0.01, fused=True)
        self.scores_of = torch.compile(scores_of, dynamic=False) if compiled else scores_of
        self.in_shards, self.bfloat16 = in_shards, bfloat16

    def learn(self, images, labels):
        """Add to the gradients, and return the summed loss."""
        size, total = SHARD if self.in_shards else len(images), 0.0
        for part, answers in zip(images.split(size), labels.split(size), strict=True):
            with torch.autocast("cpu", torch.bfloat16, enabled=self.bfloat16):
                scores = self.scores_of(
                    part, self.whitening, self.offsets, self.filters, self.biases, self.head
                )
            loss = functional.cross_entropy(scores.float(), answers, label_smoothing=0.2, reduction="sum")
            loss.backward()
            total += loss.item()
        return total

    def step(self, images, labels, rate=0.09):
        self.learn(images, labels)
        self.sgd.step()
        self.sgd.zero_grad()
        with torch.no_grad():
            for weights, velocity in zip(self.filters, self.velocities, strict=True):
                velocity.mul_(0.6).add_(weights.grad)
                x = weights.grad.add_(velocity, alpha=0.6).permute(0, 2, 3, 1).reshape(len(weights), -1)
                x /= x.norm() + 1e-7
                for _ in range(3):
                    gram = x @ x.T
                    x = torch.addmm(
                        x, torch.addmm(gram, gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445
                    )
                weights.mul_(math.sqrt(len(weights)) / weights.norm())
                weights.sub_(x.view(len(x), 3, 3, -1).permute(0, 3, 1, 2), alpha=rate)
                weights.grad = None
