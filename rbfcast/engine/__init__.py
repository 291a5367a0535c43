"""Forecasting on arrays ordered in time. Nothing here knows of pandas."""
