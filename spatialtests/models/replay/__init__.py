"""`replay:FILE`: recorded replies."""
