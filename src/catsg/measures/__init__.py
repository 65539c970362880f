"""Durations, instrument motion and centration."""
