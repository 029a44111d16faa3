"""The back ends, each behind the `Backend` protocol. `registry` lists them."""
