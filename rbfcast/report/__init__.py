"""Plots, pages and tables. Nothing here fits a model."""
