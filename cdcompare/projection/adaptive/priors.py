"""The priors of the series, and the prices that the search over frames pays.

Those of the frames' own regressions are in `smoothing.priors`.
"""

import numpy as np

# A block's largest coefficient has one of these prior variances, over that of its noise.
SIGNAL_TO_NOISE = np.array([1, 3, 10, 30, 100, 400, 3000])
# The dimensions at which a model tapers off, about √2 apart.
DIMENSIONS = np.array([1, 2, 3, 4, 6, 8, 11, 15, 21, 29, 40, 55, 75])

# In log-likelihood. Akaike's price is 1; a little more pays for choosing the frame.
COST_OF_A_PARAMETER = 1.3
# What the series adds to a law that fits.
SLIGHT_GAIN = 6
