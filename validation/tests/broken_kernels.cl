// Kernels with one fault each, which Oclgrind must find. Each runs as one group over SIZE floats.

kernel void reads_past_the_end(const global float *src, global float *dst) {
    dst[get_global_id(0)] = src[get_global_id(0) + 1];
}

kernel void forgets_a_barrier(const global float *src, global float *dst) {
    local float shared[SIZE];
    shared[get_local_id(0)] = src[get_global_id(0)];
    dst[get_global_id(0)] = shared[SIZE - 1 - get_local_id(0)];
}

kernel void sums_into_garbage(const global float *src, global float *dst) {
    dst[get_global_id(0)] += src[get_global_id(0)];
}
