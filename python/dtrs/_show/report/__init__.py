"""One page about a single tree, for a reader who has no Python."""
