"""A drawn eye with exact labels."""
