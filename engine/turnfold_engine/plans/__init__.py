"""What is done with a finished plan: matching it to a history, sizing, rendering, archiving and exporting it."""
