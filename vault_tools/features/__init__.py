"""One capability each, registered as a plugin. They never import each other."""
