"""Models in the style of scikit-learn and scikit-survival."""
