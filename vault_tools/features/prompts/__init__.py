"""From vault to prompt: resources, context templates and the step cache."""
