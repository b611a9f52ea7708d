"""Arguments, printing and exit codes. No logic."""
