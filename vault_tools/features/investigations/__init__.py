"""Research state that several agents and people share."""
