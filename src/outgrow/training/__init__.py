"""What the gradient methods share: the student network, its inputs, losses, the loop and checkpoints."""
