"""lifelines' regression models as estimators."""
