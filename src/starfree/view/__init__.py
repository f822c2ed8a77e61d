"""Pictures and tables for terminals, browsers and notebooks."""
