"""Plans for changes that keep links and every other byte."""
