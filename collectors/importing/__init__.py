"""Making a dataset of somebody else's table."""
