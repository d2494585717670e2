"""scikit-learn estimators for the DC classifiers."""
