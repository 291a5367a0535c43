"""Baselines, backtests, scores and significance tests."""
