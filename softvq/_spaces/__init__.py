"""The kinds of vector. The methods are shared; only what a space supplies differs."""
