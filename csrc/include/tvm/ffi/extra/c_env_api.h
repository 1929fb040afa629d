// TVMFFIEnvGetStream and TVMFFIEnvTensorAlloc are defined with the rest of the C interface.
#include <tvm/ffi/c_api.h>
