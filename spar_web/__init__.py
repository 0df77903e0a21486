"""What people and bots touch."""
