"""What is done to rows before any detector sees them."""
