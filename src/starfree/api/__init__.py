"""The public functions. Each chooses a route through the translations."""
