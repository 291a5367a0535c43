"""The pandas boundary: inputs to a Panel, results to frames, and files."""
