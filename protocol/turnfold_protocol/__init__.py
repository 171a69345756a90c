"""The wire contract: message types, the method table and error codes."""
