"""What a user would write without augforge."""
