"""Examples to read and run. They are not part of the installed package."""
