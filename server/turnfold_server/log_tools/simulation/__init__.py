"""Replays recorded conversations request by request, and measures what each view cost and what it lacked."""
