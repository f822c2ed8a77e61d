"""Arguments and printing. The logic lives in `starfree.api`."""
