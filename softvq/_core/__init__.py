"""The hot loops. They trust their arguments: input is checked before it gets here."""
