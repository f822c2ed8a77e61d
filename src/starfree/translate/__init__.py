"""The translations, one arrow to a file. They meet in two hubs, Program and Dfa."""
