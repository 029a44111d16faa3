"""The default back end: a transformers checkpoint, in a folder or on the hub."""
