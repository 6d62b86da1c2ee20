"""Training a torch model on rows that stay with their clients."""
