"""From videos, live feeds and archives to result folders."""
