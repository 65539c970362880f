"""Model folders, the four contracts, and the streaming analyzer."""
