"""What honest nodes do to protect themselves."""
