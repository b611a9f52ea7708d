"""Questions put to a knowledge source, and the cited answers that are kept."""
