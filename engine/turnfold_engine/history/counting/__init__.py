"""How many tokens text, images and files cost."""
