"""How rows are stored, whatever the distance between them."""
