"""Compares the predicted GPU energy of three workloads with NVML's. GPU_MACHINE names a calibration of this host."""

import os

from harness import print_table, schedlab

WORKLOADS = ("cholesky:tiles=36,tile=2048", "lu:tiles=56,tile=960,precision=single",
             "stencil:blocks=16,block=2048,steps=8000")


def main() -> None:
    if "GPU_MACHINE" not in os.environ:
        print("skipped: GPU_MACHINE is not set")
        return
    rows = []
    for workload in WORKLOADS:
        real, predicted = (schedlab("run", "--json", "--workload", workload, "--policy", "dmda", "--backend", backend,
                                    "--machine", os.environ["GPU_MACHINE"] + ":cpus=0").rows()[0]
                           for backend in ("real", "sim"))
        rows.append([workload, f"{real['makespan']:.2f} s", f"{real['energy']:.0f} J", f"{predicted['energy']:.0f} J",
                     f"{predicted['energy'] / real['energy'] - 1:+.1%}"])
    print_table(["workload", "real makespan", "NVML", "predicted", "error"], rows)


if __name__ == "__main__":
    main()
