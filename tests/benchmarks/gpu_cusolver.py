"""Times cuSOLVER's single-precision Cholesky through PyTorch, at the size of 20 tiles of 960."""

import statistics
import time

SIZE = 20 * 960
REPEAT_COUNT = 5


def main() -> None:
    try:
        import torch
    except ImportError:
        print("skipped: PyTorch is not installed")
        return
    if not torch.cuda.is_available():
        print("skipped: there is no GPU")
        return
    torch.backends.cuda.preferred_linalg_library("cusolver")
    matrix = torch.rand(SIZE, SIZE, device="cuda") - 0.5
    matrix = matrix + matrix.T + SIZE * torch.eye(SIZE, device="cuda")
    host_matrix = torch.empty(SIZE, SIZE, pin_memory=True).copy_(matrix)
    # In column-major order and in place, PyTorch passes the matrix to cuSOLVER without a copy.
    status = torch.empty((), dtype=torch.int32, device="cuda")
    transfer_times, factorisation_times = [], []
    for _ in range(REPEAT_COUNT + 1):
        torch.cuda.synchronize()
        start = time.perf_counter()
        matrix.copy_(host_matrix)
        torch.cuda.synchronize()
        middle = time.perf_counter()
        torch.linalg.cholesky_ex(matrix.T, out=(matrix.T, status))
        torch.cuda.synchronize()
        transfer_times.append(middle - start)
        factorisation_times.append(time.perf_counter() - middle)
        assert status.item() == 0
    print(f"transfer of the whole matrix: {1e3 * statistics.median(transfer_times[1:]):.1f} ms")
    print(f"factorisation: {1e3 * statistics.median(factorisation_times[1:]):.1f} ms")


if __name__ == "__main__":
    main()
