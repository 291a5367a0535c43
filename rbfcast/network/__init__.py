"""RBF networks on (X, y) arrays. Nothing here knows of time or pandas."""
