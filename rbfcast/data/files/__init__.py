"""The steps of `read_series`: cells, numbers, dates, column roles, resampling."""
