"""Measures the speed, byte and memory targets. docs/performance.md has the method."""
