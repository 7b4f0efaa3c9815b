"""Fitted models as SQL, Python, ONNX and scikit-learn estimators."""
