"""Records, errors, files, images and geometry. Nothing here knows of benchmarks or models."""
