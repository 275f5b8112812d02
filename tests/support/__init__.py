"""Helpers for tests: model builders, a bare LiteRT runner, and the optional shared files."""
