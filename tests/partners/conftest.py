import os

# Set on import, before any test imports Transformers, and inherited by the processes that tests start.
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
