"""The Keras part. Nothing outside this folder imports Keras, and it is loaded on first use."""
