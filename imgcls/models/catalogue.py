"""Every model, by its name in configs."""

from imgcls.models.base import Model
from imgcls.models.convnet import ConvNet
from imgcls.models.knn import Knn
from imgcls.models.linear import Softmax, Svm
from imgcls.models.majority import Majority
from imgcls.models.ridge import Ridge
from imgcls.models.two_layer import TwoLayer

MODELS: dict[str, type[Model]] = {
    "knn": Knn,
    "svm": Svm,
    "softmax": Softmax,
    "ridge": Ridge,
    "two_layer": TwoLayer,
    "convnet": ConvNet,
    "majority": Majority,
}
