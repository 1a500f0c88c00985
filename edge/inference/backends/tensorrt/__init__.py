"""TensorRT on an NVIDIA GPU, through pycuda."""
