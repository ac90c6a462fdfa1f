"""What all kernels are built from: decorators, a disk cache, a vector type and the draws."""
