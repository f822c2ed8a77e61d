"""Other frameworks. Each module needs an optional extra."""
