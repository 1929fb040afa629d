// GetRef is declared with ObjectRef.
#include <tvm/ffi/object.h>
