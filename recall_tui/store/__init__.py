"""What is kept on disk, under `RECALL_HOME`, and the settings."""
