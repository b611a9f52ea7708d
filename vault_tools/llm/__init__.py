"""The model endpoint that features share."""
