"""What outputs are checked against where we have no reference cipher."""
