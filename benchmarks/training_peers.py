"""PyTorch at its best on the CPU, and float64 checks of what a solver reached."""

import numpy as np
from scipy.special import logsumexp

from imgcls.models.defaults.spread import Spread
from imgcls.models.solvers.full_batch import FullBatch
from imgcls.models.solvers.losses import Hinge


def torch_course_svm(values, labels, rate, reg, steps=1500):
    """Width × classes weights. The layout, the fused loss and the fused step are each the fastest found."""
    import torch

    torch.manual_seed(0)
    x, y = torch.from_numpy(values), torch.from_numpy(labels)
    weights = (0.001 * torch.randn(10, x.shape[1])).requires_grad_()
    optimiser = torch.optim.SGD([weights], rate, weight_decay=2 * reg, fused=True)
    for batch in torch.randint(len(x), (steps, 200)):
        scores = torch.nn.functional.linear(x.index_select(0, batch), weights)
        optimiser.zero_grad()
        (10 * torch.nn.functional.multi_margin_loss(scores, y[batch])).backward()
        optimiser.step()
    return weights.detach().numpy().T


def torch_net(values, labels, hidden, epochs, rate):
    """A function from rows to labels."""
    import torch

    torch.manual_seed(0)
    x, y = torch.from_numpy(values), torch.from_numpy(labels)
    layers = torch.nn.Linear(x.shape[1], hidden), torch.nn.ReLU(), torch.nn.Linear(hidden, labels.max() + 1)
    net = torch.nn.Sequential(*layers)
    optimiser = torch.optim.Adam(net.parameters(), rate, fused=True)
    for _ in range(epochs):
        for batch in torch.randperm(len(x)).split(200):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(net(x.index_select(0, batch)), y[batch]).backward()
            optimiser.step()
    return lambda rows: net(torch.from_numpy(rows)).argmax(1).numpy()


def objective(training, weights, bias, reg, hinge):
    """The mean hinge loss (margin 1) or cross-entropy, plus reg·ΣW²."""
    x, weights = training.x, np.asarray(weights, np.float64)
    scores = np.vstack([x.select(span).dense(np.float64) @ weights for span in x.blocks()]) + bias
    scores -= scores[np.arange(len(x)), training.labels, None]
    losses = np.maximum(scores + 1, 0).sum(axis=1) - 1 if hinge else logsumexp(scores, axis=1)
    return losses.mean() + reg * np.sum(weights**2)


def svm_lower_bound(training, reg):
    """The dual objective under the bias trick. Any multipliers in [0, 1] bound the optimum from below."""
    x, labels = training.x, training.labels
    loss = Hinge(training, 1.0)
    FullBatch(training, Spread.of(x)).minimise(loss, reg, "l2", 1e-5, 500)
    true = labels, np.arange(len(x))
    multipliers = loss.anchors.astype(np.float64).clip(0, 1)
    multipliers[true] = 0
    total = multipliers.sum()
    multipliers[true] = -multipliers.sum(axis=0)
    return total / len(x) - np.sum((multipliers @ x.dense(np.float64) / len(x)) ** 2) / (4 * reg)
