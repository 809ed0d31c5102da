"""Whole waves of episodes, played and judged as arrays."""
