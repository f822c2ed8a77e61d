"""Questions about languages: equivalence, classes, depth and samples."""
