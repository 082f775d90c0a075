// A libcuda.so like the one in a CUDA toolkit's stubs folder, which is meant only for linking.
//
// Every call fails with CUDA_ERROR_STUB_LIBRARY. Its SONAME is the driver's, so once it is loaded,
// whoever asks for libcuda.so.1 is given the stub as well.

#define STUB(name) \
    extern "C" [[gnu::visibility("default")]] int name() { return 34; }

STUB(cuInit)
STUB(cuDriverGetVersion)
STUB(cuDeviceGetCount)
STUB(cuCtxGetCurrent)
STUB(cuGetErrorName)
STUB(cuGetErrorString)
