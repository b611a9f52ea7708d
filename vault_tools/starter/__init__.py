"""A new vault: the template, the sample settings and the demo."""
