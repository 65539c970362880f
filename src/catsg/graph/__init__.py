"""The vocabulary, scene graphs as arrays, and the way from masks to nodes."""
