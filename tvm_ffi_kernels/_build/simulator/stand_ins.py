"""The headers that stand for CUDA's own in a simulated build."""

from ..compilers.nvrtc import STAND_INS
from ..workspace import Workspace

_PROVIDED = {
    "runtime.h": """builtin_types.h cuda.h cuda_runtime.h cuda_runtime_api.h cuda_profiler_api.h
        cuda_device_runtime_api.h device_atomic_functions.h device_functions.h
        device_launch_parameters.h device_types.h driver_types.h math_constants.h
        vector_functions.h vector_types.h""",
    "halves.h": "cuda_bf16.h cuda_fp16.h cuda_fp8.h",
    "groups.h": "cooperative_groups.h cooperative_groups/reduce.h cooperative_groups/scan.h",
    # The rewriter refuses the parts of cub that are missing, where they are used.
    "cub.h": """cub/cub.cuh cub/block/block_reduce.cuh cub/block/block_scan.cuh cub/util_type.cuh
        cub/warp/warp_reduce.cuh cub/warp/warp_scan.cuh cub/version.cuh cub/block/block_load.cuh
        cub/block/block_store.cuh cub/block/block_radix_sort.cuh cub/device/device_reduce.cuh
        cub/device/device_scan.cuh cub/device/device_radix_sort.cuh
        cuda/functional cuda/std/functional""",
}
# These have the host's own under cuda::std.
_STANDARD = """array cassert cfloat climits cmath complex cstddef cstdint limits optional tuple
    type_traits utility"""
_REFUSED = {
    "tensor cores": "mma.h",
    "asynchronous copies": """cooperative_groups/memcpy_async.h cuda/barrier cuda/pipeline
        cuda_pipeline.h cuda_pipeline_primitives.h""",
    "inline PTX": "cuda/ptx",
    "CUDA's libraries": """cublas.h cublas_v2.h cublasLt.h cudnn.h cufft.h curand.h curand_kernel.h
        cusolverDn.h cusparse.h nccl.h npp.h nvrtc.h cuda/atomic thrust/device_ptr.h
        thrust/device_vector.h thrust/execution_policy.h thrust/reduce.h
        thrust/scan.h thrust/sort.h""",
}


def write_stand_ins(workspace: Workspace) -> None:
    texts = {
        name: f"#include <tfk/simulator/{ours}>"
        for ours, names in _PROVIDED.items()
        for name in names.split()
    }
    for name in _STANDARD.split():
        texts[f"cuda/std/{name}"] = (
            f"#include <{name}>\nnamespace cuda::std {{ using namespace ::std; }}"
        )
    for what, names in _REFUSED.items():
        for name in names.split():
            texts[name] = (
                f'static_assert(false, "tfk: the simulator does not run {what} ({name})");'
            )
    workspace.write_headers(STAND_INS, {name: text + "\n" for name, text in texts.items()})
