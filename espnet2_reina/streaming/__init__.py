"""The streaming engine, its search and its policies."""
