"""Flying with a detector, or a learning agent, in the loop."""
