"""What Keras 3 and Keras 2 have in common."""
