"""Shows results and stores them."""
