"""Optional adapters for other libraries."""
