"""Training a torch model on rows that are all in one place."""
