"""The paper's GATv2, language model and ORacle, and its tables."""
