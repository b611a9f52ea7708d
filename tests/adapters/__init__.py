import os

STEPS = int(os.environ.get("ADAPTER_STEPS", 100))  # of each seeded sequence
