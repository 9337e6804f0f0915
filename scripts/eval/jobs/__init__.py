"""The evaluation's jobs. This package runs in a sandbox, since a check may run code that the model wrote."""
