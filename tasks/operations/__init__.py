"""What people and bots can do. Every surface calls these, so each is written once."""
