// What translated loops need besides the kernels. NVRTC has no headers.

#ifdef __CUDACC__
#pragma nv_diag_suppress 177, 550  // an array comes with its sizes, which a loop may never read
#define INFINITY __longlong_as_double(0x7ff0000000000000LL)
#endif

typedef long long Int;
#define MOST_LANES 512

__device__ Int int_min(Int a, Int b) { return a < b ? a : b; }
__device__ Int int_max(Int a, Int b) { return a > b ? a : b; }
__device__ Int int_abs(Int a) { return a < 0 ? -a : a; }

// As in Python, these keep their first argument unless the second beats it, and round quotients down.
__device__ double float_min(double a, double b) { return b < a ? b : a; }
__device__ double float_max(double a, double b) { return b > a ? b : a; }
__device__ double float_abs(double a) { return fabs(a); }
__device__ Int int_remainder(Int a, Int b) { return (a % b + b) % b; }
__device__ Int int_quotient(Int a, Int b) { return (a - int_remainder(a, b)) / b; }
__device__ double square(double a) { return a * a; }

// Combines one number from each thread of a block, and gives all of them the result. Integers below 2^53 pass.
enum { GATHER_sum, GATHER_min, GATHER_max };
__device__ double combined(int how, double a, double b) {
    return how == GATHER_sum ? a + b : how == GATHER_min ? float_min(a, b) : float_max(a, b);
}
__device__ double gather(int how, double mine) {
    __shared__ double parts[MOST_LANES];
    const unsigned groups = (blockDim.x + 7) / 8;
    parts[threadIdx.x] = mine;
    __syncthreads();
    if (threadIdx.x < groups) {
        for (unsigned i = threadIdx.x + groups; i < blockDim.x; i += groups) mine = combined(how, mine, parts[i]);
        parts[threadIdx.x] = mine;
    }
    __syncthreads();
    double result = parts[0];
    for (unsigned i = 1; i < groups; i++) result = combined(how, result, parts[i]);
    __syncthreads();
    return result;
}
