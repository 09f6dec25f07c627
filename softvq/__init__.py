"""Vector-quantizer design for binary and real vectors."""

__version__ = "0.1.0"
