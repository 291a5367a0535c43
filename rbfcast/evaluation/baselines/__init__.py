"""Classical methods that the RBF network is measured against."""
