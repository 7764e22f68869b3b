"""What each command does from start to end, and the record that it leaves."""
