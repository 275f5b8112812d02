"""What is in the model: the tree, the Graph and Tensors tabs, and the inspector."""
