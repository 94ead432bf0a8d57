"""scikit-learn estimators, which take each instance as one flat row of features."""

from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier

from xrise.models.adapter import Adapter
from xrise.models.spec import Batch


def adapt(model: Any) -> Adapter | None:
    return Estimator(model) if isinstance(model, BaseEstimator) else None


class Estimator(Adapter):
    @property
    def description(self) -> str:
        return f"scikit-learn {type(self.model).__name__}"

    def plain(self, batch: Batch) -> Any:
        features = self._features(batch)
        if not is_classifier(self.model):
            return self.model.predict(features)
        # A label does not move under a small perturbation, so each class's score is explained.
        score = getattr(self.model, "predict_proba", None) or self.model.decision_function
        scores = score(features)
        if isinstance(scores, list):  # several targets, each with its own classes
            return tuple(map(_by_class, self.model.classes_, scores))
        return _by_class(self.model.classes_, scores)

    def fingerprint(self) -> str:
        return joblib.hash(self.model)

    def _features(self, batch: Batch) -> Any:
        columns = [array.reshape(batch.rows, -1) for array in batch.arrays]
        features = np.hstack(columns) if len(columns) > 1 else columns[0]
        wanted = getattr(self.model, "n_features_in_", features.shape[1])
        if features.shape[1] != wanted:
            raise ValueError(
                f"it was fitted on {wanted} features, but the flattened inputs have "
                f"{features.shape[1]}."
            )
        names = getattr(self.model, "feature_names_in_", None)
        return features if names is None else pd.DataFrame(features, columns=names)


def _by_class(classes: Any, scores: np.ndarray) -> Any:
    if scores.shape[1:] != (len(classes),):  # a binary decision function has one score
        return scores
    return dict(zip(map(str, classes), scores.T, strict=True))
