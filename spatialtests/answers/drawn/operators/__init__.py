"""The steps from which parsers are composed. Each is a typed function of the canvas and of earlier steps."""
