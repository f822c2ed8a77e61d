"""One class for each notation, behind the interface that every command uses."""
