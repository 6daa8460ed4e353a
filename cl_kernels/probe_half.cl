// Builds and runs only where half vectors can be multiplied and added: x = x * x + x.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

kernel void probe_half(global half8 *x) {
    *x = *x * *x + *x;
}
