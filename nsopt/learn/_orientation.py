"""A user's own methods always run on a model whose positive class sorts last.

The hooks score the positive class high, and scikit-learn the class that sorts last. Where the two
differ, ``orientation_`` is −1. A subclass's own methods then run on a view of the model, in which
stand-ins for the labels sort the other way. There ``solutions_``, ``classes_``, the public scores
and any other estimator that is fitted to y all agree. Labels and scores are turned on the way out.
"""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nsopt.learn import inputs

if TYPE_CHECKING:
    from nsopt.learn._classifier import DCClassifier

_SCORING = "decision_function", "instance_scores"
_ANSWERING = "predict", "predict_proba", "predict_log_proba", "witnesses", "score"
_PARAMETERS = "positive", "class_weight", "inside"  # These may name classes.
_BACKWARDS, _EXCHANGED = "backwards", "exchanged"  # These are the two kinds of view.


def orient_own_methods(cls: type[DCClassifier]) -> bool:
    """Make a subclass's own methods run on the view, and tell whether it has any."""
    found = False
    for name in ("fit", *_SCORING, *_ANSWERING):
        method = inspect.getattr_static(cls, name, None)
        if inspect.isfunction(method) and not method.__module__.startswith("nsopt."):
            found = True
            if not hasattr(method, "_is_oriented"):
                turned: Any = _fitting(method) if name == "fit" else _answering(method, name)
                turned._is_oriented = True
                setattr(cls, name, turned)
    return found


def _fitting(method: Callable[..., Any]) -> Callable[..., Any]:
    """Only a fit tells which class is positive. If that sorts first, fit again on the view."""

    @functools.wraps(method)
    def fit(self: DCClassifier, /, *given: Any, **named: Any) -> Any:
        args, keywords = [*map(_lasting, given)], {k: _lasting(v) for k, v in named.items()}
        result = method(self, *args, **keywords)
        if getattr(self, "orientation_", 1.0) > 0:
            return result
        # A fit that copies its labels into plain text loses their backward order.
        for kind in (_BACKWARDS, _EXCHANGED) if _has_text(self) else (_EXCHANGED,):
            view, call = _view(self, kind), ([*args], {**keywords})
            if not _rename_y(method, *call, self.classes_, view.classes_):
                break  # This fit makes its own labels, so it knows what they mean.
            view.positive = view.positive_
            method(view, *call[0], **call[1])
            if view.orientation_ > 0:
                kept = {name: getattr(self, name) for name in vars(self).keys() & _PARAMETERS}
                kept |= {"positive_by_": self.positive_by_, "fitted_on_view_": kind}
                self.__dict__ = vars(_turned(view, self.classes_)) | kept
                break
        return result

    return fit


def _lasting(argument: Any) -> Any:
    """An argument that a second run of the fit can read again."""
    return list(argument) if isinstance(argument, Iterator) else argument


def _answering(method: Callable[..., Any], name: str) -> Callable[..., Any]:
    @functools.wraps(method)
    def answer(self: DCClassifier, /, *args: Any, **keywords: Any) -> Any:
        if getattr(self, "orientation_", 1.0) > 0 or not _needs_view(self, name):
            return method(self, *args, **keywords)
        view, arguments = _view(self, getattr(self, "fitted_on_view_", _BACKWARDS)), list(args)
        if name == "score":
            _rename_y(method, arguments, keywords, self.classes_, view.classes_)
        result = method(view, *arguments, **keywords)
        if name == "decision_function":
            return self._reported(np.asarray(result))
        if name == "instance_scores":
            return [self._reported(np.asarray(bag)) for bag in result]
        if name == "predict":
            return _renamed(result, view.classes_, self.classes_[::-1])
        return np.asarray(result)[:, ::-1] if name.endswith("proba") else result

    return answer


def _needs_view(model: DCClassifier, name: str) -> bool:
    """Answers must see what the fit saw, and in a stored model that may be the public scores."""
    has_own_fit = hasattr(type(model).fit, "_is_oriented")
    return name in _SCORING or not has_own_fit or hasattr(model, "fitted_on_view_")


class _Backwards(str):
    """A label that equals its text, but sorts in the opposite order."""

    __lt__, __le__, __gt__, __ge__ = str.__gt__, str.__ge__, str.__lt__, str.__le__


def _has_text(model: DCClassifier) -> bool:
    return isinstance(model.classes_[0], str)


def _view(model: DCClassifier, kind: str) -> DCClassifier:
    """Text can keep its names and sort backwards. Otherwise the two labels change places."""
    if kind == _EXCHANGED or not _has_text(model):
        return _turned(model, model.classes_)
    text = str if isinstance(model.classes_[0], _Backwards) else _Backwards
    return _turned(model, np.array([text(str(c)) for c in model.classes_[::-1]], dtype=object))


def _turned(model: DCClassifier, classes: NDArray[Any]) -> DCClassifier:
    """A copy of the same model, in which `classes` name the classes from the last to the first."""
    turned, old = copy.copy(model), model.classes_[::-1]
    turned.classes_, turned.tie_order_ = classes, 1 - model.tie_order_
    turned.orientation_ = -model.orientation_
    names = dict(zip(old.tolist(), classes.tolist(), strict=True))
    names |= dict(zip(old, classes.tolist(), strict=True))  # A date differs from its `tolist`.
    for key in vars(model).keys() & {*_PARAMETERS, "positive_", "transduction_"}:
        value = getattr(model, key)
        if isinstance(value, Mapping):
            value = {names.get(label, label): item for label, item in value.items()}
        elif isinstance(value, np.ndarray):
            value = _renamed(value, old, classes)
        else:
            value = names.get(value, value)
        setattr(turned, key, value)
    return turned


def _rename_y(
    method: Callable[..., Any],
    args: list[Any],
    keywords: dict[str, Any],
    classes: NDArray[Any],
    stand_ins: NDArray[Any],
) -> bool:
    """Put the view's labels in the arguments of a call such as ``fit(X, y)``, if it has any."""
    names = ["y", *list(inspect.signature(method).parameters)[2:3]]
    key, old = next((name for name in names if name in keywords), 1), classes[::-1]
    holder: Any = args if key == 1 else keywords
    if (key == 1 and len(args) < 2) or not _which(np.asarray(y := holder[key]), old).any():
        return False
    renamed = _renamed(y, old, stand_ins)
    is_series = hasattr(y, "iloc") and y.ndim == 1
    holder[key] = type(y)(renamed, y.index, renamed.dtype, y.name) if is_series else renamed
    return True


def _which(labels: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.bool_]:
    """For each of the classes, where the labels are that class."""
    known = ~inputs.find_missing(labels.ravel()).reshape(labels.shape)
    found = np.zeros((len(classes), *labels.shape), dtype=bool)
    found[:, known] = [labels[known] == label for label in classes]
    return found


def _renamed(labels: Any, old: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
    """The labels under their new names. Any other value, such as "unsure", stays."""
    renamed = np.array(labels, dtype=object if new.dtype == object else None)
    found = _which(renamed, old)
    if found.any(axis=0).all():
        return np.asarray(new[found.argmax(axis=0)])
    for where, label in zip(found, new, strict=True):
        if where.any():
            renamed[where] = np.array([label], dtype=new.dtype)
    return renamed
