"""LiteFlowNet: the network, its published weights, and training of a narrow variant."""
