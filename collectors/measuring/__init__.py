"""From packet logs and route tables to features and labels."""
