"""The fast path: each image is encoded once, and all the questions on it share one row of the key-value cache."""
