"""Data types, and nothing that translates between them."""
