"""A vault behind the interfaces of agent frameworks, each in the extra of its module's name."""
