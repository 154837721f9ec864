"""The estimators. `options` imports nothing heavy, so that the command can list them at once."""
