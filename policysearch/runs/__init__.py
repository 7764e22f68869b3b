"""The record that a command leaves: its result, identity and folder, and the view of them in MLflow."""
