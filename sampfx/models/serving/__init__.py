"""A trained model at work: on views, prompts and examples, or as a graph."""
