"""scikit-learn estimators for the DC classifiers."""

from nsopt.learn._auc import AUCClassifier
from nsopt.learn._base import DCClassifier
from nsopt.learn._instances import InstanceTransformer
from nsopt.learn._mil import MILClassifier
from nsopt.learn._polyhedral import PolyhedralClassifier
from nsopt.learn._spherical import SphericalClassifier
from nsopt.learn._store import load, save
from nsopt.learn._svm import SVMClassifier
from nsopt.learn._training import TrainingData
from nsopt.learn._transductive import (
    TransductivePolyhedralClassifier,
    TransductiveSphericalClassifier,
    TransductiveSVMClassifier,
)

__all__ = [
    "AUCClassifier",
    "DCClassifier",
    "InstanceTransformer",
    "MILClassifier",
    "PolyhedralClassifier",
    "SVMClassifier",
    "SphericalClassifier",
    "TrainingData",
    "TransductivePolyhedralClassifier",
    "TransductiveSVMClassifier",
    "TransductiveSphericalClassifier",
    "load",
    "save",
]
