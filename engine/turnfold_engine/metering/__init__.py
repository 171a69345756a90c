"""How large a view may be, and what the provider's usage and overflows teach about that."""
