"""The projection estimator as Brunel, Comte and Lacour (2007) published it."""
