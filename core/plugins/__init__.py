"""The user's own code: loading it, sending it to workers, and telling when it has changed."""
