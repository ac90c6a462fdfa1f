"""From tables and text to arrays."""
