"""The release, which outputs record."""

VERSION = "0.1.0"
